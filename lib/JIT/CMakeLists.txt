tazza_add_layer(TazzaJIT
  CacheEntry.cpp
  CacheKey.cpp
  DiskCache.cpp
  Executable.cpp
  SharedLibrary.cpp

  USES TazzaDriver
  LINKS LLVMJITLink LLVMOrcJIT
)
