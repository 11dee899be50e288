tazza_add_layer(TazzaCodegenHost
  DeviceCode.cpp
  FinishLLVM.cpp
  LowerToABI.cpp
  ModuleTable.cpp
  Polls.cpp
  Sinking.cpp

  USES TazzaDispatch TazzaTarget
  LINKS MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM
    MLIRGPUToNVVMTransforms MLIRMathToLLVM MLIRMemRefToLLVM MLIRSCFToControlFlow MLIRUBToLLVM
    MLIRVectorToLLVM
)
