package io.gradring.affinity;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.StringJoiner;

/** The files of /sys that describe NUMA nodes. */
final class FakeSysfs {
  private final Path root;
  private final StringJoiner online = new StringJoiner(",");

  FakeSysfs(Path root) {
    this.root = root;
  }

  FakeSysfs node(int number, String cpus) {
    online.add(Integer.toString(number));
    return offlineNode(number, cpus).write("devices/system/node/online", online.toString());
  }

  FakeSysfs offlineNode(int number, String cpus) {
    return write("devices/system/node/node" + number + "/cpulist", cpus);
  }

  FakeSysfs device(String address, int node) {
    return write("bus/pci/devices/" + address + "/numa_node", Integer.toString(node));
  }

  NumaTopology topology() {
    return new NumaTopology(root);
  }

  private FakeSysfs write(String name, String line) {
    try {
      Files.createDirectories(root.resolve(name).getParent());
      Files.writeString(root.resolve(name), line + "\n");
      return this;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
