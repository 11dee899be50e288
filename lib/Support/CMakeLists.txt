tazza_add_layer(TazzaSupport
  ABI.cpp
  Constants.cpp
  Costs.cpp
  Error.cpp
  HostFlow.cpp
  Interrupts.cpp
  Progress.cpp
  Threads.cpp
  Updates.cpp

  USES TazzaDialect TazzaRuntimeHeaders
  LINKS MLIRFuncDialect MLIRMathDialect MLIRPass LLVMCore
)
