package io.gradring.release;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.Opcodes;
import org.apache.xbean.asm9.tree.ClassNode;
import org.apache.xbean.asm9.tree.MethodNode;

/** Links classes as a JVM would, but all at once, where a JVM waits until a line runs. */
final class ClassFiles {
  private static final int CLASS = 7;
  private static final int FIELD = 9;
  private static final int METHOD = 10;
  private static final int INTERFACE_METHOD = 11;

  private final ClassLoader files;
  private final Map<String, Optional<ClassNode>> known = new HashMap<>();

  ClassFiles(ClassLoader files) {
    this.files = files;
  }

  /** What the class names and the class path lacks, and the abstract methods that it has left. */
  List<String> brokenLinks(String name) {
    ClassReader reader = read(name).orElseThrow();
    List<String> broken = new ArrayList<>();
    char[] text = new char[reader.getMaxStringLength()];
    for (int item = 1; item < reader.getItemCount(); item++) {
      int at = reader.getItem(item);
      int tag = at == 0 ? 0 : reader.readByte(at - 1);
      if (tag == CLASS && isMissing(reader.readUTF8(at, text))) {
        broken.add(reader.readUTF8(at, text));
      } else if (tag == FIELD || tag == METHOD || tag == INTERFACE_METHOD) {
        String owner = reader.readClass(at, text);
        int member = reader.getItem(reader.readUnsignedShort(at + 2));
        String signature = reader.readUTF8(member, text) + reader.readUTF8(member + 2, text);
        if (find(owner).filter(type -> !has(type, tag, signature)).isPresent()) {
          broken.add(owner + "." + signature);
        }
      }
    }
    unimplemented(find(name).orElseThrow()).forEach(broken::add);
    return broken;
  }

  private boolean isMissing(String name) {
    return !name.startsWith("[") && find(name).isEmpty();
  }

  private boolean has(ClassNode owner, int tag, String signature) {
    if (tag == FIELD) {
      return lineage(owner)
          .flatMap(type -> type.fields.stream())
          .anyMatch(field -> signature.equals(field.name + field.desc));
    }
    return ((owner.access & Opcodes.ACC_INTERFACE) != 0) == (tag == INTERFACE_METHOD)
        && (signature.startsWith("<init>") ? Stream.of(owner) : lineage(owner))
            .flatMap(type -> type.methods.stream())
            .anyMatch(method -> answers(owner, method, signature));
  }

  /** The native varargs methods of a handle, such as invokeExact, link with any descriptor. */
  private static boolean answers(ClassNode owner, MethodNode method, String signature) {
    int flags = Opcodes.ACC_NATIVE | Opcodes.ACC_VARARGS;
    boolean polymorphic =
        owner.name.startsWith("java/lang/invoke/") && (method.access & flags) == flags;
    return polymorphic
        ? signature.startsWith(method.name + "(")
        : signature.equals(signature(method));
  }

  private Stream<String> unimplemented(ClassNode type) {
    if ((type.access & Opcodes.ACC_ABSTRACT) != 0) {
      return Stream.empty();
    }
    Map<String, Boolean> hasBody = new HashMap<>();
    lineage(type)
        .flatMap(ancestor -> ancestor.methods.stream())
        .forEach(
            method ->
                hasBody.merge(
                    signature(method),
                    (method.access & Opcodes.ACC_ABSTRACT) == 0,
                    Boolean::logicalOr));
    return hasBody.keySet().stream()
        .filter(method -> !hasBody.get(method))
        .map(method -> "abstract " + method);
  }

  private Stream<ClassNode> lineage(ClassNode type) {
    return Stream.concat(
        Stream.of(type),
        Stream.concat(Stream.ofNullable(type.superName), type.interfaces.stream())
            .flatMap(parent -> find(parent).stream())
            .flatMap(this::lineage));
  }

  private Optional<ClassNode> find(String name) {
    return known.computeIfAbsent(
        name,
        key ->
            read(name)
                .map(
                    reader -> {
                      ClassNode node = new ClassNode();
                      reader.accept(node, ClassReader.SKIP_CODE);
                      return node;
                    }));
  }

  private Optional<ClassReader> read(String name) {
    try (InputStream bytes = files.getResourceAsStream(name + ".class")) {
      return bytes == null ? Optional.empty() : Optional.of(new ClassReader(bytes));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String signature(MethodNode method) {
    return method.name + method.desc;
  }
}
