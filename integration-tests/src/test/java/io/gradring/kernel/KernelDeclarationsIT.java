package io.gradring.kernel;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.Elements;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import java.io.IOException;
import java.lang.reflect.RecordComponent;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Holds each kernel's record to the struct of arguments that its native source declares. */
class KernelDeclarationsIT {
  private static final Pattern STRUCT = Pattern.compile("struct (\\w+)_arguments \\{([^}]*)}");

  private static final Map<DataType, String> ELEMENTS =
      Map.of(
          DataType.FLOAT32,
          "float",
          DataType.FLOAT64,
          "double",
          DataType.FLOAT16,
          "u16",
          DataType.BFLOAT16,
          "u16",
          DataType.UINT8,
          "u8",
          DataType.INT32,
          "int",
          DataType.INT64,
          "u64");

  @Test
  void recordsAndStructsHaveTheSameArgumentsInTheSameOrder(@TempDir Path includes)
      throws IOException {
    Needs.that(Command.exists("cc"), "a C compiler");
    Files.createFile(includes.resolve("__clang_cuda_builtin_vars.h"));
    Map<String, List<String>> structs = structs("-U__CUDA__", includes);
    structs.putAll(structs("-D__CUDA__", includes));

    Map<String, List<String>> records = new TreeMap<>();
    DeclaredKernels.ALL.forEach((name, type) -> records.putAll(compiledForms(name, type)));

    assertThat(structs).hasSizeGreaterThan(50);
    assertThat(records.keySet())
        .as("the kernels' records")
        .containsExactlyInAnyOrderElementsOf(structs.keySet());
    structs.forEach(
        (symbol, fields) ->
            assertThat(records.get(symbol))
                .as("the arguments of %s", symbol)
                .containsExactlyElementsOf(fields));
  }

  private static Map<String, List<String>> structs(String dialect, Path includes) {
    String source =
        Command.run(
                "cc",
                "-E",
                "-P",
                "-w",
                dialect,
                "-I" + includes,
                Project.path("native-bridge/src/main/kernels/kernels.h").toString())
            .output();
    Map<String, List<String>> structs = new TreeMap<>();
    STRUCT
        .matcher(source)
        .results()
        .forEach(
            struct ->
                structs.put(
                    struct.group(1),
                    Arrays.stream(struct.group(2).strip().split(";"))
                        .map(
                            field ->
                                field
                                    .strip()
                                    .replace("const ", "")
                                    .replace("* ", "*")
                                    .replace("struct step_state", "double")
                                    .replace("struct selection", "u64"))
                        .toList()));
    return structs;
  }

  /** The fields that each of the kernel's symbols must have, as C writes them. */
  private static Map<String, List<String>> compiledForms(
      String name, Class<? extends Kernel> type) {
    List<RecordComponent> components = List.of(type.getRecordComponents());
    Kernel blank =
        DeclaredKernels.create(
            name,
            components.stream().map(each -> each.getType() == Tensor.class ? null : 0).toArray());
    boolean typed =
        components.stream()
            .map(each -> each.getAnnotation(Operand.class))
            .anyMatch(operand -> operand != null && operand.type().length == 0);
    Map<String, List<String>> forms = new TreeMap<>();
    for (DataType elements : DataType.values()) {
      if (blank.takes(elements)) {
        forms.put(
            KernelLayout.nativeName(name) + (typed ? "_" + Elements.suffix(elements) : ""),
            components.stream().map(each -> field(each, elements)).toList());
      }
    }
    return forms;
  }

  private static String field(RecordComponent component, DataType elements) {
    String name = KernelLayout.nativeName(component.getName());
    Operand operand = component.getAnnotation(Operand.class);
    if (operand == null) {
      return (component.getType() == long.class ? "i64" : component.getType().getName())
          + " "
          + name;
    }
    return ELEMENTS.get(operand.type().length == 0 ? elements : operand.type()[0]) + " *" + name;
  }
}
