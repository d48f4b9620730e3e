package io.gradring.spark.driver;

import java.io.File;
import java.net.URI;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;

/**
 * Sends Gradring's jar to the executors. In standalone cluster mode, Spark gives {@code --packages}
 * to the driver alone.
 */
public final class JarDistribution {
  /** What an executor fetches before it starts its plugins. */
  private static final String FIRST_JARS = "spark.app.initial.jar.urls";

  private static final Set<SparkContext> SHIPPED = Collections.newSetFromMap(new WeakHashMap<>());

  private JarDistribution() {}

  public static synchronized void ship(SparkContext context) {
    SparkConf conf = context.conf();
    if (context.master().startsWith("spark://")
        && context.deployMode().equals("cluster")
        && conf.get("spark.jars.packages", "").contains("io.gradring:")
        && SHIPPED.add(context)) {
      File jar =
          new File(
              URI.create(
                  JarDistribution.class
                      .getProtectionDomain()
                      .getCodeSource()
                      .getLocation()
                      .toString()));
      context.addJar(jar.getPath());
      String address = context.env().rpcEnv().fileServer().addJar(jar);
      conf.set(
          FIRST_JARS, conf.contains(FIRST_JARS) ? conf.get(FIRST_JARS) + "," + address : address);
    }
  }
}
