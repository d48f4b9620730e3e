package io.gradring.snapshot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.snapshot.SnapshotStore.Held;
import io.gradring.snapshot.SnapshotStore.Part;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class SnapshotStoreTest {
  private final String run = UUID.randomUUID().toString();

  @Test
  void onlyTheOlderOfTwoIsGivenUp() {
    SnapshotStore store = SnapshotStore.open(run, 0, 100);
    SnapshotMemory older = put(store, 1);
    assertThat(store.takeOlder("fit", SnapshotStore.SHARED)).isEmpty();
    put(store, 2);
    assertThat(store.takeOlder("fit", SnapshotStore.SHARED)).contains(older);
    assertThat(steps(store)).containsExactly(2L);
    older.close();
    store.free();
  }

  @Test
  void anAttemptThatThawsAfterTheNextHasBegunChangesNothing() {
    SnapshotStore frozen = SnapshotStore.open(run, 0, 100);
    put(frozen, 1);
    put(frozen, 2);
    SnapshotStore next = SnapshotStore.open(run, 1, 100);
    assertThat(frozen.takeOlder("fit", SnapshotStore.SHARED)).isEmpty();
    assertIsFreed(put(frozen, 3));
    assertThat(steps(next)).containsExactly(1L, 2L);

    SnapshotMemory own = put(next, 7);
    next.dropEarlierAttempts("fit");
    assertThat(steps(next)).containsExactly(7L);
    frozen.free();
    assertIsFreed(own);
    assertIsFreed(put(next, 8));
  }

  private static SnapshotMemory put(SnapshotStore store, long step) {
    SnapshotMemory memory = SnapshotMemory.ofThisProcess(8);
    store.put(new Held(new Part("fit", store.attempt(), step, 1, SnapshotStore.SHARED, 8), memory));
    return memory;
  }

  private static List<Long> steps(SnapshotStore store) {
    return store.of("fit").stream().map(held -> held.part().step()).toList();
  }

  private static void assertIsFreed(SnapshotMemory memory) {
    assertThatThrownBy(() -> memory.read(0, new byte[8])).hasMessageContaining("attempt has ended");
  }
}
