package io.gradring.affinity;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.affinity.NodeAssignment.Demand;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Made-up machines: how they are read, and where their ranks go. */
class NumaLayoutTest {
  @TempDir Path folder;
  private FakeSysfs sysfs;

  @BeforeEach
  void startEmpty() {
    sysfs = new FakeSysfs(folder);
  }

  @Test
  void readsSparseNumbersAndLeavesOutOfflineAndMemoryOnlyNodes() throws IOException {
    sysfs.node(0, "0-3,8-11").offlineNode(1, "12-15").node(8, "4-7").node(9, "16").node(255, "");
    sysfs.device("a", 8).device("b", -1).device("c", 255).device("d", 8).device("e", 0);
    assertThat(
            sysfs
                .topology()
                .describe(CpuList.parse("2-4,9,12"), List.of("a", "b", "c", "d", "e", "absent")))
        .isEqualTo(
            "node 0 has CPUs 2-3,9 and GPU 4; node 8 has CPU 4 and GPUs 0,3; node 9 has no allowed"
                + " CPU; no CPU is known to be near GPUs 1-2,5");
  }

  @Test
  void takesMemoryOnlyNodesForNoChoice() {
    assertThat(sysfs.node(0, "0-7").node(1, "").topology().hasSeveralNodes()).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"4-x", "7-4", "-1", "4,,5"})
  void findsNoNodesInAMissingOrGarbledTree(String cpus) {
    assertThat(sysfs.topology().nodes()).isEmpty();
    assertThat(sysfs.node(0, "0-1").node(1, "2-3").node(2, cpus).topology().nodes()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        // Node 0 | node 2 | allowed | ranks | CPUs of each | ranks on node 0, on node 2, unbound
        "0-7    | 8-15      | 0-15      | 6   | 1   | 3   | 3  | 0",
        "0-7    | 8-15      | 2-9       | 4   | 1   | 3   | 1  | 0",
        "0-7    | 8-15      | 2-9       | 256 | 1   | 192 | 64 | 0",
        "0-7    | 8-15      | 8-11      | 3   | 1   | 0   | 3  | 0",
        "0-7    | 8-15      | 16-19     | 2   | 1   | 0   | 0  | 2",
        "0-7    | 8-15      | 0-15      | 1   | 9   | 0   | 0  | 1",
        "0-7    | 8-15      | 0-9       | 2   | 4   | 2   | 0  | 0",
        "0-5    | 6-11      | 0-11      | 3   | 4   | 1   | 1  | 1",
        "0-1023 | 1024-4095 | 0-4095    | 8   | 512 | 2   | 6  | 0"
      })
  void spreadsRanksByAllowedCpusAndSqueezesNone(
      String first,
      String second,
      String allowed,
      int ranks,
      int cpus,
      int onFirst,
      int onSecond,
      int unbound)
      throws IOException {
    sysfs.node(0, first).node(2, second);
    List<Integer> nodes = assign(Collections.nCopies(ranks, demand(allowed, cpus, 0, 2)));
    assertThat(
            Stream.of(0, 2, NumaTopology.NO_NODE).map(node -> Collections.frequency(nodes, node)))
        .containsExactly(onFirst, onSecond, unbound);
  }

  @Test
  void makesWayForRanksWhoseExecutorHasOneNode() throws IOException {
    sysfs.node(0, "0-3").node(1, "4-7");
    Demand free = demand("0-7", 1, 0, 1);
    Demand confined = demand("0-3", 1, 0, 1);
    assertThat(assign(List.of(free, free, confined, confined))).containsExactly(1, 1, 0, 0);
  }

  @Test
  void givesATieToTheNodeThatTheRankPrefers() throws IOException {
    sysfs.node(0, "0-3").node(1, "4-7");
    Demand onSecond = demand("0-7", 1, 1, 0);
    assertThat(assign(List.of(onSecond, onSecond, onSecond))).containsExactly(1, 0, 1);
  }

  @Test
  void bindsARankToItsGpusNodeOrNotAtAll() throws IOException {
    sysfs.node(0, "0-3").node(1, "4-7").node(2, "");
    List<Demand> ranks =
        List.of(
            demand("0-7", 1, 1),
            demand("0-7", 1, 1),
            demand("0-3", 1, 1),
            demand("0-7", 1, 2),
            demand("0-7", 1, NumaTopology.NO_NODE),
            demand("0-7", 3, 1));
    assertThat(assign(ranks)).containsExactly(1, 1, -1, -1, -1, -1);
  }

  private List<Integer> assign(List<Demand> demands) {
    return IntStream.of(NodeAssignment.of(sysfs.topology(), demands)).boxed().toList();
  }

  private static Demand demand(String allowed, int cpus, Integer... nodes) throws IOException {
    return new Demand(CpuList.parse(allowed), cpus, List.of(nodes));
  }
}
