tazza_add_layer(TazzaSupport
  ABI.cpp
  Constants.cpp
  Error.cpp
  Interrupts.cpp
  Threads.cpp

  USES TazzaDialect TazzaRuntimeHeaders
  LINKS MLIRFuncDialect MLIRPass LLVMCore
)
