tazza_add_layer(TazzaRequests
  AttentionRules.cpp
  Autodiff.cpp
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
