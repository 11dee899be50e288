// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-fuse-to-linalg | FileCheck %s --implicit-check-not=linalg.generic

// CHECK-LABEL: func.func @a_map_joins_its_sum(
//  CHECK-SAME:     tazza.signature = (tensor<4x8xf32>) -> tensor<4xf32>
//       CHECK:   linalg.fill
//       CHECK:   linalg.generic {{.*}}["parallel", "reduction"]
//       CHECK:     %[[TERM:.+]] = math.exp %in
//  CHECK-NEXT:     arith.addf %out, %[[TERM]]
func.func @a_map_joins_its_sum(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %e = tazza.exp %x : tensor<4x8xf32>
  %y = tazza.reduce <sum> %e along [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

#id = affine_map<(i) -> (i)>

// CHECK-LABEL: func.func @a_users_nest_takes_storage_types(%arg0: tensor<4xi16>)
//       CHECK:   linalg.generic {{.*}} ins(%arg0 : tensor<4xi16>)
//       CHECK:     arith.extf {{.*}} f16 to f32
//       CHECK:     math.sqrt {{.*}} f32
//       CHECK:     arith.truncf {{.*}} f32 to f16
func.func @a_users_nest_takes_storage_types(%x: tensor<4xf16>) -> tensor<4xf16> {
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf16>) outs(%x : tensor<4xf16>) {
  ^bb0(%in: f16, %out: f16):
    %root = math.sqrt %in : f16
    linalg.yield %root : f16
  } -> tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

func.func @a_named_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{must first go through --tazza-decompose}}
  %y = tazza.relu %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
