package io.gradring.monitor;

import jakarta.servlet.http.HttpServletRequest;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils;
import org.apache.spark.ui.WebUIPage;
import scala.Option;
import scala.collection.immutable.Seq;
import scala.xml.Node;
import scala.xml.Unparsed;

/**
 * The Gradring tab of the Spark UI. Its page goes through Spark's own filters and access checks.
 */
final class Tab extends SparkUITab {
  private Tab(SparkUI ui) {
    super(ui, "gradring");
  }

  static void attach(SparkUI ui, Monitor monitor) {
    Tab tab = new Tab(ui);
    tab.attachPage(
        new WebUIPage("") {
          @Override
          public Seq<Node> render(HttpServletRequest request) {
            Seq<Node> content =
                new Unparsed(RunHtml.page(monitor.runs(), request.getParameter("run")));
            return UIUtils.headerSparkPage(
                request, "Gradring", () -> content, tab, Option.empty(), false, false);
          }
        });
    ui.attachTab(tab);
  }
}
