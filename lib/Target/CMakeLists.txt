tazza_add_layer(TazzaTarget
  Chips.cpp
  Target.cpp

  USES TazzaSupport
  LINKS LLVMTargetParser
)
