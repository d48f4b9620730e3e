package io.gradring.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The README and the docs. */
public final class Manual {
  private static final Pattern FENCE = Pattern.compile("(?ms)^```(\\w*)\\n(.*?)^```");

  /** A fenced block. */
  public record Snippet(String page, String language, String text) {
    @Override
    public String toString() {
      return page + ": " + text.lines().findFirst().orElseThrow();
    }
  }

  private Manual() {}

  public static List<String> pages() {
    return Stream.concat(userPages().stream(), pagesIn("docs/dev/")).toList();
  }

  /** All but the developers' pages. */
  public static List<String> userPages() {
    return Stream.concat(Stream.of("README.md", "CHANGELOG.md"), pagesIn("docs/")).toList();
  }

  private static Stream<String> pagesIn(String folder) {
    return Arrays.stream(Project.path(folder).toFile().list())
        .filter(name -> name.endsWith(".md"))
        .sorted()
        .map(name -> folder + name);
  }

  public static Stream<Snippet> snippets() {
    return pages().stream()
        .flatMap(
            page ->
                FENCE
                    .matcher(read(Project.path(page)))
                    .results()
                    .map(block -> new Snippet(page, block.group(1), block.group(2))));
  }

  public static Stream<Snippet> snippets(String language) {
    return snippets().filter(snippet -> snippet.language.equals(language));
  }

  /** That page's blocks in the language, in order. */
  public static List<String> blocks(String page, String language) {
    return snippets(language)
        .filter(snippet -> snippet.page.equals(page))
        .map(Snippet::text)
        .toList();
  }

  public static String read(Path page) {
    try {
      return Files.readString(page);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
