"""What `gradring.ml` is made of: parameters, tuners, and the stand-ins for PySpark's."""
