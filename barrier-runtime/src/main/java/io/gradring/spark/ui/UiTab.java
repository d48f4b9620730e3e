package io.gradring.spark.ui;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.function.Function;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils;
import org.apache.spark.ui.WebUIPage;
import org.jspecify.annotations.Nullable;
import scala.Function0;
import scala.Option;
import scala.collection.immutable.Seq;
import scala.xml.Node;
import scala.xml.Unparsed;

/**
 * The Gradring tab of the Spark UI. Its page goes through Spark's own filters and access checks.
 */
final class UiTab extends SparkUITab {
  /** The signature that Spark 3.5 calls under Scala 2.12, for which javac then adds a bridge. */
  interface PageOfScala212 {
    scala.collection.Seq<Node> render(javax.servlet.http.HttpServletRequest request);
  }

  /** Spark 3.5 has javax's servlets, and Spark 4 has Jakarta's. */
  private final class RunPage extends WebUIPage implements PageOfScala212 {
    RunPage() {
      super("");
    }

    @Override
    public Seq<Node> render(javax.servlet.http.HttpServletRequest request) {
      return inSparksFrame(request, request::getParameter);
    }

    @Override
    public Seq<Node> render(jakarta.servlet.http.HttpServletRequest request) {
      return inSparksFrame(request, request::getParameter);
    }
  }

  private final RunMonitor monitor;

  private UiTab(SparkUI ui, RunMonitor monitor) {
    super(ui, "gradring");
    this.monitor = monitor;
  }

  static void attach(SparkUI ui, RunMonitor monitor) {
    UiTab tab = new UiTab(ui, monitor);
    tab.attachPage(tab.new RunPage());
    ui.attachTab(tab);
  }

  /** Calls Spark by name: the types differ between versions, and later ones add switches. */
  @SuppressWarnings("unchecked")
  private Seq<Node> inSparksFrame(Object request, Function<String, @Nullable String> query) {
    Method frame =
        Arrays.stream(UIUtils.class.getMethods())
            .filter(method -> method.getName().equals("headerSparkPage"))
            .findFirst()
            .orElseThrow();
    Function0<Seq<Node>> content =
        () ->
            new Unparsed(
                RunHtml.page(
                    monitor.runs(), query.apply("run"), "all".equals(query.apply("ranks"))));
    Object[] arguments = {request, "Gradring", content, this, Option.empty()};
    Object[] withSwitches = Arrays.copyOf(arguments, frame.getParameterCount());
    Arrays.fill(withSwitches, arguments.length, withSwitches.length, false);
    try {
      return (Seq<Node>) frame.invoke(null, withSwitches);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot draw Gradring's tab in this Spark's UI", e);
    }
  }
}
