package io.gradring.testing.gpu;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.cuda.CudaGpu;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import jcuda.Pointer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Plants faults in small kernels, to show that the PTX interpreter finds them and only them. */
class PtxModeIT {
  private static final int THREADS = 256;
  private static final int INTS = 8 * THREADS;

  /** Every kernel gets INTS zeros at %data. %mine points to the one with the thread's number. */
  private static final String MODULE =
      """
      .version 7.0
      .target sm_60
      .address_size 64
      .global .align 4 .u32 counter;
      .shared .align 4 .b8 tile[1024];
      .shared .align 4 .u32 flag;
      .visible .entry probe(.param .align 8 .b8 arguments[8]) {
        .local .align 4 .b8 depot[16];
        .reg .pred %first, %p;
        .reg .b32 %thread, %block, %r<4>;
        .reg .b64 %data, %mine, %slot, %rd<2>;
        mov.u32 %thread, %tid.x;
        mov.u32 %block, %ctaid.x;
        setp.eq.u32 %first, %thread, 0;
        ld.param.u64 %data, [arguments];
        mad.wide.u32 %mine, %thread, 4, %data;
        mov.u64 %slot, tile;
        mad.wide.u32 %slot, %thread, 4, %slot;
        BODY
        ret;
      }
      """;

  private static final String STORE_OWN_SLOT = "st.volatile.shared.u32 [%slot], %thread;";
  private static final String BARRIER = "bar.sync 0;";
  private static final String LOAD_NEIGHBOURS_SLOT =
      """
      xor.b32 %r0, %thread, 1;
      mov.u64 %rd0, tile;
      mad.wide.u32 %rd0, %r0, 4, %rd0;
      ld.volatile.shared.u32 %r0, [%rd0];
      """;
  private static final String KEEP_RESULT = "st.global.u32 [%mine], %r0;";

  private CudaGpu gpu;
  private long data;
  private PtxMode mode;

  @BeforeAll
  static void startDriver() {
    Simulation.need();
    assertThat(Cuda.deviceCount()).isPositive();
  }

  @BeforeEach
  void open() {
    gpu = new CudaGpu(0);
    gpu.makeCurrent();
    data = gpu.allocate(4 * INTS);
    mode = PtxMode.enter(1);
  }

  @AfterEach
  void close() {
    mode.close();
    gpu.free(data);
    gpu.clearCurrent();
    gpu.close();
  }

  @Test
  void findsAMissingBarrierEvenWithinAWarp() {
    int[] exchanged = runSound(1, STORE_OWN_SLOT, BARRIER, LOAD_NEIGHBOURS_SLOT, KEEP_RESULT);
    assertThat(exchanged).startsWith(IntStream.range(0, THREADS).map(t -> t ^ 1).toArray());
    assertThat(mode.launches()).isOne();
    assertThat(mode.kernelsRun()).containsExactly("probe");

    long violations = Simulation.counter("violations");
    assertThat(findingsOf(1, STORE_OWN_SLOT, LOAD_NEIGHBOURS_SLOT))
        .singleElement()
        .asString()
        .matches(
            "probe: shared memory race at line 23: thread \\d+ of block 0 reads offset \\d+ of"
                + " tile, which thread \\d+ of block 0 wrote");
    assertThat(Simulation.counter("violations")).isEqualTo(violations + 1);
  }

  @Test
  void findsALoadMovedAboveItsBarrier() {
    String publish = STORE_OWN_SLOT + BARRIER + "@%first st.shared.u32 [tile], 7;";
    String load = "ld.shared.u32 %r0, [tile];";
    assertThat(runSound(1, publish, BARRIER, load, KEEP_RESULT)[THREADS - 1]).isEqualTo(7);
    assertFinds("shared memory race", 1, publish, load, BARRIER, KEEP_RESULT);
  }

  @Test
  void findsAWriteThatOvertakesARead() {
    runSound(1, STORE_OWN_SLOT, BARRIER, LOAD_NEIGHBOURS_SLOT, BARRIER, STORE_OWN_SLOT);
    assertFinds(
        "shared memory race", 1, STORE_OWN_SLOT, BARRIER, LOAD_NEIGHBOURS_SLOT, STORE_OWN_SLOT);
  }

  @Test
  void aShuffleDoesNotOrderMemory() {
    String shuffle = "shfl.sync.bfly.b32 %r1, %thread, 1, 31, -1;";
    assertFinds("shared memory race", 1, STORE_OWN_SLOT, shuffle, LOAD_NEIGHBOURS_SLOT);
  }

  @Test
  void anAtomicRacesWithAnUnorderedStoreButNotWithAnotherAtomic() {
    String clear = "st.shared.u32 [%slot], 0; @%first atom.shared.add.u32 %r0, [tile], 1;";
    String add = "atom.shared.add.u32 %r0, [tile], 1;";
    String load = "ld.shared.u32 %r0, [tile];";
    assertThat(runSound(1, clear, BARRIER, add, BARRIER, load, KEEP_RESULT)[0]).isEqualTo(257);
    assertFinds("shared memory race", 1, clear, "setp.eq.u32 %p, %thread, 1; @%p", add);
  }

  @ParameterizedTest
  @CsvSource({
    "global, %data, 8192",
    "shared, tile, 1024",
    "local, depot, 16",
    "global, counter, 4"
  })
  void findsAnOverrunOfOneByte(String space, String base, int bytes) {
    String store = "@%first st." + space + ".u8 [" + base + "+";
    runSound(1, store + "0], 1;", store + (bytes - 1) + "], 1;");
    assertFinds("overrun", 1, store + bytes + "], 1;");
    assertFinds("overrun", 1, store + "-1], 1;");
  }

  @Test
  void findsBadAddresses() {
    runSound(1, "ld.global.u64 %rd0, [%data+8];");
    assertFinds("misaligned access", 1, "ld.global.u64 %rd0, [%data+4];");
    assertFinds("invalid address", 1, "mov.u64 %rd0, 0; ld.u32 %r0, [%rd0];");
    assertFinds("wrong state space", 1, "ld.shared.u32 %r0, [%data];");
  }

  @Test
  void findsAReadOfUnsetSharedMemory() {
    String set = "setp.eq.and.u32 %p, %block, 0, %first; @%p st.shared.u32 [flag], 1;";
    String load = "ld.shared.u32 %r0, [flag];";
    runSound(1, set, BARRIER, load);
    assertFinds("unset shared memory", 2, set, BARRIER, load);
  }

  @Test
  void findsBlocksThatWriteOneLocationEvenWithEqualValues() {
    String store = "@%first st.volatile.global.u32 [%data], 1;";
    runSound(1, store);
    assertFinds("global memory race", 2, store);
  }

  @Test
  void theLastBlockMayReadTheOthersResultsOnlyAfterBothFences() {
    String write = "mad.wide.u32 %rd0, %block, 4, %data; @%first st.global.u32 [%rd0], 5;";
    String fence = "membar.gl;";
    String leaveUnlessLast =
        """
        @%first atom.global.add.u32 %r0, [counter], 1;
        @%first st.shared.u32 [flag], %r0;
        bar.sync 0;
        ld.shared.u32 %r0, [flag];
        setp.ne.u32 %p, %r0, 2;
        @%p ret;
        """;
    String copy =
        """
        ld.global.u32 %r0, [%mine];
        st.global.u32 [%mine+1024], %r0;
        @%first st.global.u32 [counter], 0;
        """;
    int[] result = runSound(3, write, fence, leaveUnlessLast, fence, copy);
    assertThat(Arrays.copyOfRange(result, THREADS, THREADS + 4)).containsExactly(5, 5, 5, 0);
    assertFinds("global memory race", 3, write, leaveUnlessLast, fence, copy);
    assertFinds("global memory race", 3, write, fence, leaveUnlessLast, copy);
    assertFinds("global memory race", 3, fence, write, leaveUnlessLast, fence, copy);
  }

  @Test
  void findsABarrierOrShuffleThatSomeThreadsSkip() {
    String shuffle = "shfl.sync.bfly.b32 %r0, %thread, 1, 31, -1;";
    String skipLastWarp = "setp.ge.u32 %p, %thread, 224; @%p ret;";
    runSound(1, skipLastWarp, shuffle);
    assertFinds("divergent barrier", 1, skipLastWarp, BARRIER);
    assertFinds("divergent barrier", 1, "@%first ret;", BARRIER);
    assertFinds("divergent shuffle", 1, "@%first ret;", shuffle);
  }

  @ParameterizedTest
  @CsvSource({"bfly, 3, 31, 3, 28", "down, 3, 31, 3, 31", "up, 3, 0, 0, 28", "idx, 3, 31, 3, 3"})
  void shufflesPickTheirLanes(String kind, int operand, int clamp, int inFirst, int inLast) {
    String shuffle = "shfl.sync." + kind + ".b32 %r0, %thread, " + operand + ", " + clamp + ", -1;";
    int[] result = runSound(1, shuffle, KEEP_RESULT);
    assertThat(new int[] {result[32], result[63]}).containsExactly(32 + inFirst, 32 + inLast);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
          mul.hi.s32 %r0, -2, 3; # -1
          mul.hi.u32 %r0, -2, 3; # 2
          mul.hi.u64 %rd0, -2, 3; cvt.u32.u64 %r0, %rd0; # 2
          mul.wide.s32 %rd0, -2, 3; mov.b64 {_, %r0}, %rd0; # -1
          mov.b64 %rd0, {-1, 6}; shr.u64 %rd0, %rd0, 31; cvt.u32.u64 %r0, %rd0; # 13
          div.s32 %r0, -7, 2; # -3
          rem.s32 %r0, -7, 2; # -1
          min.u32 %r0, -1, 2; # 2
          min.s32 %r0, -1, 2; # -1
          shr.s32 %r0, -8, 70; # -1
          shl.b32 %r0, 1, 32; # 0
          shf.l.wrap.b32 %r0, 0x80000000, 1, 33; # 3
          bfe.s32 %r0, 0xe0, 4, 4; # -2
          clz.b32 %r0, 5; # 29
          popc.b32 %r0, -1; # 32
          cvt.s32.s8 %r0, 0x1fe; # -2
          cvt.rni.s32.f32 %r0, 0f40200000; # 2
          cvt.rmi.s32.f32 %r0, 0fC0200000; # -3
          cvt.rzi.s32.f32 %r0, 0f7F800000; # 0x7fffffff
          cvt.rz.f32.s32 %r0, 0x7fffffff; # 0x4effffff
          max.f32 %r0, 0f7FC00000, 0f3F800000; # 0x3f800000
          fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002; # 0x28800000
          setp.ltu.f32 %p, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p; # 1
          setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 0, %p; # 0
          st.local.v2.u16 [depot], {1, %thread}; ld.local.u32 %r0, [depot]; # 0x10001
          """)
  void computesAsThePtxManualSays(String code, int inThreadOne) {
    assertThat(runSound(1, code, KEEP_RESULT)[1]).isEqualTo(inThreadOne);
  }

  @ParameterizedTest
  @ValueSource(strings = {"frobnicate.b32", "add.sat.s32", "add.ftz.f32", "mul.s32", "add.b32"})
  void refusesAModuleWithAnUnknownOpcodeOrModifier(String mnemonic) {
    assertThat(load(new CUmodule(), "ret;", mnemonic + " %r0, %r1, %r2;"))
        .isEqualTo(CUresult.CUDA_ERROR_INVALID_IMAGE);
    assertThat(mode.findings())
        .containsExactly("cannot parse the PTX: line 20: unknown instruction '" + mnemonic + "'");
  }

  /** Each of 8 warps reads 32 ints: one sector if all the same, 4 if adjacent, 32 if far apart. */
  @ParameterizedTest
  @CsvSource({"0, 8", "4, 32", "8, 64", "32, 256"})
  void countsTheSectorsOfEachWarpsLoad(int strideBytes, long sectors) {
    runSound(1, "mad.wide.u32 %rd0, %thread, " + strideBytes + ", %data; ld.u32 %r0, [%rd0];");
    assertThat(mode.loadTransactions(data + 100)).isEqualTo(sectors);
    assertThat(mode.loadTransactions(data + 4 * INTS)).isZero();
  }

  @Test
  void lanesThatPartInALoopLoadTogetherInItsNextIteration() {
    runSound(
        1,
        """
          and.b32 %r1, %thread, 1;
          mov.u32 %r2, 0;
          bra.uni body;
        latch:
          add.u32 %r2, %r2, 1;
          setp.eq.u32 %p, %r2, 3;
          @%p ret;
        body:
          ld.global.u32 %r0, [%mine];
          setp.eq.u32 %p, %r1, 0;
          @%p bra latch;
          add.u32 %r0, %r0, 1;
          bra.uni latch;
        """);
    assertThat(mode.loadTransactions(data)).isEqualTo(3 * 8 * 4);
  }

  @Test
  void limitsTheGrid() {
    mode.onAtMost(3);
    String count = "@%first atom.global.add.u32 %r0, [%data], 1;";
    assertThat(runSound(2, count)[0]).isEqualTo(2);
    assertThat(runSound(9, count)[0]).isEqualTo(3);
  }

  @Test
  void theSeedDecidesTheOrderOfThreadsAndOfBlocks() {
    String ticket = "atom.global.add.u32 %r0, [counter], 1;";
    String ofThreads = ticket + KEEP_RESULT;
    String ofBlocks = "@!%first ret; mad.wide.u32 %mine, %block, 4, %data;" + ofThreads;
    assertThat(runWithSeed(1, 1, ofThreads))
        .isEqualTo(runWithSeed(1, 1, ofThreads))
        .isNotEqualTo(runWithSeed(2, 1, ofThreads));
    assertThat(runWithSeed(1, 20, ofBlocks))
        .isEqualTo(runWithSeed(1, 20, ofBlocks))
        .isNotEqualTo(runWithSeed(2, 20, ofBlocks));
  }

  private int[] runWithSeed(long seed, int blocks, String body) {
    mode.close();
    mode = PtxMode.enter(seed);
    return runSound(blocks, body);
  }

  private int[] runSound(int blocks, String... body) {
    assertThat(findingsOf(blocks, body)).isEmpty();
    int[] result = new int[INTS];
    assertThat(JCudaDriver.cuMemcpyDtoH(Pointer.to(result), dataPointer(), 4 * INTS)).isZero();
    return result;
  }

  private void assertFinds(String fault, int blocks, String... body) {
    assertThat(findingsOf(blocks, body))
        .isNotEmpty()
        .allSatisfy(finding -> assertThat(finding).startsWith("probe: " + fault + " at line"));
  }

  private List<String> findingsOf(int blocks, String... body) {
    int before = mode.findings().size();
    CUmodule module = new CUmodule();
    CUfunction probe = new CUfunction();
    Pointer parameters = Pointer.to(Pointer.to(new long[] {data}));
    assertThat(load(module, body)).isZero();
    assertThat(JCudaDriver.cuModuleGetFunction(probe, module, "probe")).isZero();
    assertThat(JCudaDriver.cuMemcpyHtoD(dataPointer(), Pointer.to(new int[INTS]), 4 * INTS))
        .isZero();
    assertThat(
            JCudaDriver.cuLaunchKernel(
                probe, blocks, 1, 1, THREADS, 1, 1, 0, null, parameters, null))
        .isZero();
    assertThat(JCudaDriver.cuCtxSynchronize()).isZero();
    assertThat(JCudaDriver.cuModuleUnload(module)).isZero();
    return mode.findings().stream().skip(before).toList();
  }

  private static int load(CUmodule module, String... body) {
    String text = MODULE.replace("BODY", String.join("\n", body));
    return JCudaDriver.cuModuleLoadData(module, (text + "\0").getBytes(US_ASCII));
  }

  private CUdeviceptr dataPointer() {
    return new CUdeviceptr().withByteOffset(data);
  }
}
