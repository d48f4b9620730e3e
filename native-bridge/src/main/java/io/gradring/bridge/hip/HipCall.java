package io.gradring.bridge.hip;

/** The functions of the HIP runtime that Gradring calls. */
enum HipCall {
  GET_DEVICE_COUNT("hipGetDeviceCount"),
  RUNTIME_GET_VERSION("hipRuntimeGetVersion"),
  DEVICE_GET_NAME("hipDeviceGetName"),
  DEVICE_GET_UUID("hipDeviceGetUuid"),
  DEVICE_GET_PCI_BUS_ID("hipDeviceGetPCIBusId"),
  GET_DEVICE_PROPERTIES("hipGetDevicePropertiesR0000"),
  SET_DEVICE("hipSetDevice"),
  GET_ERROR_NAME("hipGetErrorName"),
  GET_LAST_ERROR("hipGetLastError"),
  MALLOC("hipMalloc"),
  FREE("hipFree"),
  HOST_MALLOC("hipHostMalloc"),
  HOST_FREE("hipHostFree"),
  MEM_GET_INFO("hipMemGetInfo"),
  MEM_GET_ADDRESS_RANGE("hipMemGetAddressRange"),
  MEMSET("hipMemsetD8Async"),
  COPY("hipMemcpyDtoDAsync"),
  UPLOAD("hipMemcpyHtoDAsync"),
  DOWNLOAD("hipMemcpyDtoHAsync"),
  STREAM_CREATE("hipStreamCreateWithFlags"),
  STREAM_QUERY("hipStreamQuery"),
  STREAM_WAIT_EVENT("hipStreamWaitEvent"),
  STREAM_DESTROY("hipStreamDestroy"),
  EVENT_CREATE("hipEventCreateWithFlags"),
  EVENT_RECORD("hipEventRecord"),
  EVENT_QUERY("hipEventQuery"),
  EVENT_DESTROY("hipEventDestroy"),
  MODULE_LOAD("hipModuleLoadData"),
  MODULE_GET_FUNCTION("hipModuleGetFunction"),
  MODULE_LAUNCH("hipModuleLaunchKernel"),
  MODULE_UNLOAD("hipModuleUnload");

  final String symbol;

  HipCall(String symbol) {
    this.symbol = symbol;
  }
}
