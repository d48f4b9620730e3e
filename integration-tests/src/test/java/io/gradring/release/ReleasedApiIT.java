package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.cli.Flags;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Trainable;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A program written against a release must go on compiling, linking and starting. */
class ReleasedApiIT {
  private static final String PUBLIC_CLASS =
      "io/gradring/((djl|gradient|ml|plugin|spark)/)?(?!package-info)[^/]+\\.class";

  /** Users' classes implement these, and would lack a new method. */
  private static final String ABSTRACT_FOR_USERS =
      "public abstract .* [\\w.]+\\.(Worker|RunListener|Loss|Optimizer\\$Schedule)\\.\\w+\\(.*";

  @Test
  void nothingReleasedIsGoneAndUsersNeedImplementNothingNew() throws IOException {
    List<String> today =
        Stream.of(classes(), settings(), Flags.all().map(flag -> "gradring " + flag).sorted())
            .flatMap(lines -> lines)
            .toList();
    Files.write(Project.path("integration-tests/target/api.txt"), today);
    List<String> released =
        Files.readAllLines(Project.path("integration-tests/src/test/resources/released-api.txt"));
    assertThat(released)
        .as("released, and gone")
        .isNotEmpty()
        .filteredOn(line -> !today.contains(line))
        .isEmpty();
    assertThat(today)
        .as("new, with no default body")
        .filteredOn(line -> line.matches(ABSTRACT_FOR_USERS) && !released.contains(line))
        .isEmpty();
  }

  private static Stream<String> classes() throws IOException {
    return Project.jarEntries().stream()
        .filter(entry -> entry.matches(PUBLIC_CLASS))
        // It loads only in a Spark Connect server. Users need just its name, which ConnectIT holds.
        .filter(entry -> !entry.endsWith("/GradringMlBackend.class"))
        .sorted()
        .<Class<?>>map(ReleasedApiIT::load)
        .filter(ReleasedApiIT::isVisible)
        .flatMap(ReleasedApiIT::describe);
  }

  /** The table is held equal to the code by SettingsTest. */
  private static Stream<String> settings() {
    return Pattern.compile("(?m)(?<=^\\| `)spark\\.gradring\\.[^`]+")
        .matcher(Manual.read(Project.path("docs/settings.md")))
        .results()
        .map(MatchResult::group);
  }

  private static Stream<String> describe(Class<?> type) {
    Stream<String> parents =
        Stream.concat(
                Stream.ofNullable(type.getGenericSuperclass()),
                Arrays.stream(type.getGenericInterfaces()))
            .filter(
                parent ->
                    parent != Object.class
                        && parent != SharedParams.class
                        && !parent.getTypeName().startsWith(Trainable.class.getName()))
            .map(parent -> type.getName() + " is a " + parent.getTypeName());
    Stream<String> members =
        Stream.of(
                visible(type.getDeclaredFields()).map(Field::toGenericString),
                visible(type.getDeclaredConstructors()).map(Constructor::toGenericString),
                visible(type.getDeclaredMethods()).map(Method::toGenericString),
                sharedAccessors(type))
            .flatMap(Stream::sorted);
    return Stream.of(Stream.of(type.toGenericString()), parents, members).flatMap(lines -> lines);
  }

  /** Users call these on the estimator, so they are listed under its name. */
  private static Stream<String> sharedAccessors(Class<?> type) {
    return visible(type.getMethods())
        .filter(method -> method.getDeclaringClass() == SharedParams.class)
        .map(
            method ->
                method
                    .toGenericString()
                    .replace("default ", "")
                    .replace(SharedParams.class.getName(), type.getName()));
  }

  private static <M extends Member> Stream<M> visible(M[] members) {
    return Arrays.stream(members)
        .filter(member -> (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0)
        .filter(member -> !member.isSynthetic())
        // An estimator's method for the internal Trainable, whose types users cannot make.
        .filter(member -> !member.getName().equals("prepare"));
  }

  private static boolean isVisible(Class<?> type) {
    return type == null
        || (Modifier.isPublic(type.getModifiers()) && isVisible(type.getEnclosingClass()));
  }

  private static Class<?> load(String entry) {
    try {
      return Class.forName(
          entry.replace(".class", "").replace('/', '.'),
          false,
          ReleasedApiIT.class.getClassLoader());
    } catch (ClassNotFoundException e) {
      throw new AssertionError(e);
    }
  }
}
