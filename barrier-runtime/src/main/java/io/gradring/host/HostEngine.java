package io.gradring.host;

import io.gradring.bridge.NativeLibrary;
import io.gradring.core.Call;
import io.gradring.core.Collectives;
import io.gradring.core.Device;
import io.gradring.core.Engine;
import io.gradring.transport.Mesh;

/** The host backend on one rank. */
public final class HostEngine implements Engine {
  private final Mesh mesh;
  private final Loops loops;
  private final Workshop workshop;
  private final HostDevice device;
  private final Collectives world;

  /** Takes over {@code mesh}. Tensors past {@code sharedLimit} bytes in all are kept private. */
  public HostEngine(Mesh mesh, Loops loops, Tuning tuning, long sharedLimit) {
    this.mesh = mesh;
    this.loops = loops;
    this.workshop = new Workshop(tuning, loops, mesh.world().size());
    this.device = new HostDevice(loops, mesh.arena().orElse(null), sharedLimit);
    this.world = new HostCollectives(mesh.world(), workshop);
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public Collectives world() {
    return world;
  }

  @Override
  public void finish(Call call) {
    mesh.finish(call);
  }

  @Override
  public String describe() {
    return mesh.describe()
        + ", "
        + loops
        + NativeLibrary.problem().map(why -> " (no native bridge: " + why + ")").orElse("");
  }

  @Override
  public void close() {
    device.close();
    workshop.close();
    mesh.close();
  }
}
