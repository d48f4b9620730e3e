package io.gradring.plugin;

import io.gradring.bridge.NativeLibrary;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.driver.JarDistribution;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * For {@code spark.plugins}. It refuses a wrong setting as the application starts, rather than
 * after hours of preparing data, and loads the native bridge as each executor starts. It is
 * optional: workers connect to the driver in the same way without it.
 */
public final class GradringPlugin implements SparkPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(GradringPlugin.class);

  @Override
  public DriverPlugin driverPlugin() {
    return new DriverPlugin() {
      @Override
      public Map<String, String> init(SparkContext context, PluginContext plugin) {
        Settings.of(context.getConf());
        JarDistribution.ship(context);
        return Map.of();
      }
    };
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new ExecutorPlugin() {
      @Override
      public void init(PluginContext plugin, Map<String, String> fromDriver) {
        NativeLibrary.problem()
            .ifPresent(
                why ->
                    LOG.warn(
                        "Gradring will run on plain Java loops and TCP, without GPUs: {}", why));
      }
    };
  }
}
