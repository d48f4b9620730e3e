package io.gradring.affinity;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A machine's NUMA nodes that have CPUs, as sysfs shows them. */
public final class NumaTopology {
  /** Sysfs also gives this for a device whose node the firmware does not name. */
  static final int NO_NODE = -1;

  /** Lets tests put a made-up tree in place of /sys. */
  static final String ROOT_PROPERTY = "gradring.sysfs";

  private static final Logger LOG = LoggerFactory.getLogger(NumaTopology.class);

  private final Path sysfs;
  private final Map<Integer, BitSet> cpusByNode = new TreeMap<>();

  /** It has no nodes if the tree cannot be read. */
  NumaTopology(Path sysfs) {
    this.sysfs = sysfs;
    Path nodes = sysfs.resolve("devices/system/node");
    try {
      for (int node : readList(nodes.resolve("online")).stream().toArray()) {
        BitSet cpus = readList(nodes.resolve("node" + node + "/cpulist"));
        if (!cpus.isEmpty()) {
          cpusByNode.put(node, cpus);
        }
      }
    } catch (IOException e) {
      LOG.debug("No NUMA nodes in {}", nodes, e);
      cpusByNode.clear();
    }
  }

  public static NumaTopology ofThisMachine() {
    return new NumaTopology(Path.of(System.getProperty(ROOT_PROPERTY, "/sys")));
  }

  public boolean hasSeveralNodes() {
    return cpusByNode.size() > 1;
  }

  /** The nodes' numbers, in ascending order. They may have gaps. */
  List<Integer> nodes() {
    return List.copyOf(cpusByNode.keySet());
  }

  /** Those of the node's CPUs that are in {@code allowed}. */
  BitSet cpus(int node, BitSet allowed) {
    BitSet both = (BitSet) allowed.clone();
    both.and(cpusByNode.getOrDefault(node, new BitSet()));
    return both;
  }

  int nodeOfCpu(int cpu) {
    return cpusByNode.entrySet().stream()
        .filter(node -> node.getValue().get(cpu))
        .mapToInt(Map.Entry::getKey)
        .findFirst()
        .orElse(NO_NODE);
  }

  int nodeOfDevice(String pciAddress) {
    Path file = sysfs.resolve("bus/pci/devices/" + pciAddress + "/numa_node");
    try {
      return Integer.parseInt(Files.readString(file).strip());
    } catch (IOException | NumberFormatException e) {
      LOG.debug("No NUMA node in {}", file, e);
      return NO_NODE;
    }
  }

  /** One clause for each node, with its allowed CPUs and its GPUs, numbered as they are given. */
  String describe(BitSet allowed, List<String> gpuAddresses) {
    Map<Integer, BitSet> gpus = new TreeMap<>();
    for (int gpu = 0; gpu < gpuAddresses.size(); gpu++) {
      int node = nodeOfDevice(gpuAddresses.get(gpu));
      gpus.computeIfAbsent(cpusByNode.containsKey(node) ? node : NO_NODE, first -> new BitSet())
          .set(gpu);
    }
    StringJoiner text = new StringJoiner("; ");
    for (int node : nodes()) {
      BitSet cpus = cpus(node, allowed);
      BitSet near = gpus.get(node);
      text.add(
          "node "
              + node
              + " has "
              + (cpus.isEmpty() ? "no allowed CPU" : named("CPU", cpus))
              + (near == null ? "" : " and " + named("GPU", near)));
    }
    BitSet elsewhere = gpus.get(NO_NODE);
    if (elsewhere != null) {
      text.add("no CPU is known to be near " + named("GPU", elsewhere));
    }
    return text.toString();
  }

  private static String named(String kind, BitSet members) {
    return kind + (members.cardinality() > 1 ? "s " : " ") + CpuList.format(members);
  }

  private static BitSet readList(Path file) throws IOException {
    return CpuList.parse(Files.readString(file));
  }
}
