tazza_add_layer(TazzaJIT
  CacheEntry.cpp
  Compilation.cpp
  DiskCache.cpp
  Executable.cpp
  SharedLibrary.cpp

  USES TazzaDriver
  LINKS LLVMJITLink LLVMOrcJIT
)
