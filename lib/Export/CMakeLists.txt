tazza_add_layer(TazzaExport
  DataObject.cpp
  EntryPoints.cpp
  Export.cpp
  Header.cpp
  Interface.cpp
  Linker.cpp

  USES TazzaJIT
  LINKS LLVMObject
)
