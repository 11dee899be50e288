tazza_add_layer(TazzaSupport
  ABI.cpp
  Error.cpp
  Interrupts.cpp

  USES TazzaDialect TazzaRuntimeHeaders
  LINKS MLIRFuncDialect MLIRPass LLVMCore
)
