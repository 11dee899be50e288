tazza_add_layer(TazzaCodegenCPU
  Emit/Accumulator.cpp
  Emit/EmitLoops.cpp
  Emit/EmitMap.cpp
  Emit/EmitRagged.cpp
  Emit/EmitReduction.cpp
  Emit/EmitScan.cpp
  Emit/EmitScatter.cpp
  Emit/EmulateMasks.cpp
  Emit/Lanes.cpp
  Emit/LoopBuilder.cpp
  Emit/LoopNest.cpp
  Emit/RandomLanes.cpp
  Emit/SplitShuffles.cpp
  Emit/TaskStack.cpp
  Emit/Vectorizer.cpp
  Emit/WrappedRows.cpp
  LaneAccess.cpp
  Schedule/ChainPrefetch.cpp
  Schedule/ChainSharing.cpp
  Schedule/ChainTotals.cpp
  Schedule/SelectSchedule.cpp
  Schedule/TileForCache.cpp
  Schedule/TiledChains.cpp
  TaskBuilder.cpp
  Tiles/RegisterTile.cpp

  USES TazzaCodegenAnalysis TazzaCodegenCommon TazzaCodegenMath TazzaTarget
  LINKS MLIRVectorDialect
)
