package io.gradring.spark.rpc;

/** What a run's workers may ask of its driver. Each attempt has its own. */
public interface DriverService {
  DriverService NONE = (rank, request) -> new byte[0];

  /** Runs on a thread of Spark's RPC, so it must not wait for any rank. */
  byte[] answer(int rank, byte[] request);
}
