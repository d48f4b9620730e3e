package io.gradring.ml.feature.column;

import java.io.Serializable;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.BinaryAttribute;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.sql.types.StructField;

/**
 * How many categories a column's metadata gives, which may be known only once a stage is fitted.
 *
 * @param slot that of what the stage learns, or {@link Step#NO_SLOT}
 * @param more those beside the fitted ones
 */
public record Categories(int slot, int more) implements Serializable {
  public static final Categories UNKNOWN = new Categories(Step.NO_SLOT, 0);

  public static Categories of(StructField field) {
    Attribute attribute = Attribute.fromStructField(field);
    if (attribute instanceof NominalAttribute nominal && nominal.getNumValues().isDefined()) {
      return new Categories(Step.NO_SLOT, (Integer) nominal.getNumValues().get());
    }
    return attribute instanceof BinaryAttribute ? new Categories(Step.NO_SLOT, 2) : UNKNOWN;
  }

  public int count(Fitted[] fitted) {
    return more + (slot == Step.NO_SLOT ? 0 : fitted[slot].size());
  }
}
