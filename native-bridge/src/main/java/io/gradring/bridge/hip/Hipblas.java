package io.gradring.bridge.hip;

import io.gradring.bridge.NativeFunction;
import io.gradring.bridge.SharedLibrary;
import io.gradring.bridge.gpu.Blas;
import io.gradring.bridge.gpu.ColumnMajorBlas;
import io.gradring.bridge.gpu.GpuStream;
import java.util.List;

/** The hipBLAS library. Only its handles need a GPU. */
public final class Hipblas {
  private static final int OP_N = 111;
  private static final int ATOMICS_NOT_ALLOWED = 0;

  private final class Handle extends ColumnMajorBlas {
    Handle(GpuStream stream) {
      super(functions, stream);
      // They are allowed by default, and would keep a fit from repeating bit for bit.
      configure(setAtomicsMode, ATOMICS_NOT_ALLOWED);
    }

    /** It has no call for its version, and is released together with HIP. */
    @Override
    public String version() {
      return "of HIP " + hip.version();
    }

    /** Products keep all their bits: only a few of AMD's GPUs have a form like TF32. */
    @Override
    public void allowTf32(boolean allowed) {}
  }

  private final Hip hip;
  private final ColumnMajorBlas.Functions functions;
  private final NativeFunction setAtomicsMode;

  public Hipblas(Hip hip, List<String> candidates, String remedy) {
    this.hip = hip;
    SharedLibrary library = SharedLibrary.open("hipBLAS", candidates, remedy);
    setAtomicsMode = library.function("hipblasSetAtomicsMode");
    functions =
        ColumnMajorBlas.Functions.of(
            library,
            "hipblas%s",
            OP_N,
            "1: not initialised, 2: out of GPU memory, 8: not built for this GPU");
  }

  public String describe() {
    return "hipBLAS at " + setAtomicsMode.file();
  }

  public Blas newHandle(GpuStream stream) {
    return new Handle(stream);
  }
}
