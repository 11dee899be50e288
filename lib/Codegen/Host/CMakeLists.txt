tazza_add_layer(TazzaCodegenHost
  BodyLowering.cpp
  CodeBuilder.cpp
  ConstantPool.cpp
  DeviceCode.cpp
  FinishLLVM.cpp
  HostPrograms.cpp
  LowerToABI.cpp
  ModuleTable.cpp
  Polls.cpp
  Prints.cpp
  Sinking.cpp

  USES TazzaDispatch TazzaTarget
  LINKS MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM
    MLIRGPUToNVVMTransforms MLIRMathToLLVM MLIRMemRefToLLVM MLIRSCFToControlFlow MLIRUBToLLVM
    MLIRVectorToLLVM
)
