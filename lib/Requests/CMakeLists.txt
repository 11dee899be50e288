tazza_add_layer(TazzaRequests
  AttentionRules.cpp
  Autodiff.cpp
  Batching/Batch.cpp
  Batching/BatchControlFlow.cpp
  Batching/BatchRules.cpp
  Batching/Batcher.cpp
  Batching/IndexingBatchRules.cpp
  Batching/SizeBatchRules.cpp
  Batching/Variance.cpp
  Declarations.cpp
  IndexingRules.cpp
  Masks.cpp
  NamedRules.cpp
  PointwiseRules.cpp
  ProductRules.cpp
  ReductionRules.cpp
  Requests.cpp
  Rules.cpp
  SplitBackward.cpp

  USES TazzaTransforms
)
