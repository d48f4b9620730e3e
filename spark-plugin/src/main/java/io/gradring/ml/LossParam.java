package io.gradring.ml;

import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.Params;
import org.apache.spark.util.Utils;

/** Stores a loss as its class's name and its fields, never as serialised Java. */
final class LossParam extends Param<Loss> {
  private static final long serialVersionUID = 1;
  private static final ObjectMapper JSON =
      new ObjectMapper()
          .setVisibility(PropertyAccessor.IS_GETTER, Visibility.NONE)
          .setVisibility(PropertyAccessor.FIELD, Visibility.ANY)
          .disable(SerializationFeature.FAIL_ON_EMPTY_BEANS);

  private LossParam(Params owner) {
    super(owner, "loss", "the loss to minimise");
  }

  static LossParam of(Params owner) {
    try {
      return new LossParam(owner);
    } catch (NoSuchMethodError e) {
      throw new UnsupportedOperationException(
          "CustomRegression cannot run on Spark 4.0.0, whose parameters have other constructors."
              + " Use Spark 3.5, or 4.0.1 or later",
          e);
    }
  }

  /** Reads it back at once: a loss that cannot be loaded must not seem to be saved. */
  @Override
  public String jsonEncode(Loss loss) {
    try {
      String json =
          JSON.writeValueAsString(
              new TreeMap<>(Map.of("class", loss.getClass().getName(), "fields", loss)));
      jsonDecode(json);
      return json;
    } catch (JsonProcessingException | IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "Cannot save the loss "
              + loss.getClass().getName()
              + ". Make it a record, or a named class with a constructor of no arguments and plain"
              + " fields",
          e);
    }
  }

  @Override
  public Loss jsonDecode(String json) {
    try {
      JsonNode saved = JSON.readTree(json);
      Class<?> type =
          Class.forName(saved.get("class").asText(), false, Utils.getContextOrSparkClassLoader());
      return JSON.treeToValue(saved.get("fields"), type.asSubclass(Loss.class));
    } catch (JsonProcessingException | ClassNotFoundException | ClassCastException e) {
      throw new IllegalArgumentException(
          "Cannot load the loss " + json + ". Its class must be on the class path", e);
    }
  }
}
