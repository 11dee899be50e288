tazza_add_layer(TazzaJIT
  CacheEntry.cpp
  Compilation.cpp
  DiskCache.cpp
  Executable.cpp
  Initializer.cpp
  Profile.cpp
  ProfileReport.cpp
  SharedLibrary.cpp

  USES TazzaDriver TazzaRuntimeCore
  LINKS LLVMJITLink LLVMOrcJIT
)
