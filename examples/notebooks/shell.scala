// spark-shell --jars gradring-0.3.0.jar < shell.scala
// Name what you import: io.gradring._ would hide the shell's own `spark`.
import io.gradring.{Communicator, Op}
import io.gradring.spark.Gradring
import scala.jdk.CollectionConverters._

case class Reading(value: Double)
val readings = sc.parallelize(1 to 100, 2).map(i => Reading(i))
def score(reading: Reading): Double = reading.value

def total(): Double = Gradring.on(readings).workers(2).run { (comm: Communicator, rows: java.util.Iterator[Reading]) =>
  val sum = Array(rows.asScala.map(score).sum)
  comm.allReduce(sum, Op.SUM)
  sum(0)
}.get(0)
println(s"The sum is ${total()}")

// Change a definition, and run again.
def score(reading: Reading): Double = reading.value * reading.value
val squares = Gradring.on(readings).workers(2).run { (comm: Communicator, rows: java.util.Iterator[Reading]) =>
  val sum = Array(rows.asScala.map(score).sum)
  comm.allReduce(sum, Op.SUM)
  comm.allGatherObject(Reading(sum(0))).get(0)
}
println(s"The sum of squares is ${squares.get(0).value}")
