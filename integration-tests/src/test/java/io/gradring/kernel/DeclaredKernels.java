package io.gradring.kernel;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.RecordComponent;
import java.net.URISyntaxException;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** The kernels that the jar declares, as records inside the classes named {@code *Kernels}. */
final class DeclaredKernels {
  /** By their simple names. */
  static final Map<String, Class<? extends Kernel>> ALL = find();

  private DeclaredKernels() {}

  private static Map<String, Class<? extends Kernel>> find() {
    Map<String, Class<? extends Kernel>> kernels = new TreeMap<>();
    try (JarFile jar =
        new JarFile(
            new File(Kernel.class.getProtectionDomain().getCodeSource().getLocation().toURI()))) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().matches("io/gradring/.*Kernels\\$\\w+\\.class")) {
          Class<?> type = Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
          if (type.isRecord() && Kernel.class.isAssignableFrom(type)) {
            kernels.put(type.getSimpleName(), type.asSubclass(Kernel.class));
          }
        }
      }
    } catch (IOException | URISyntaxException | ClassNotFoundException e) {
      throw new AssertionError(e);
    }
    return kernels;
  }

  /** The arguments are in the order of the record's components. */
  static Kernel create(String name, Object... arguments) {
    Class<? extends Kernel> type = ALL.get(name);
    try {
      Constructor<? extends Kernel> constructor =
          type.getDeclaredConstructor(
              Arrays.stream(type.getRecordComponents())
                  .map(RecordComponent::getType)
                  .toArray(Class<?>[]::new));
      constructor.setAccessible(true);
      return constructor.newInstance(arguments);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot make a " + name, e);
    }
  }
}
