// RUN: tazza-opt %s --tazza-trace-nans | FileCheck %s --implicit-check-not=check_nans

// CHECK-LABEL: func.func @leaves_other_functions(
//  CHECK-NEXT:   tazza.log
//  CHECK-NEXT:   return
func.func @leaves_other_functions(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tazza.log %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @blames_each_op(
//       CHECK:   %[[LOG:.+]] = tazza.log
//       CHECK:   tazza.isnan %[[LOG]]
//       CHECK:   %[[ROOT:.+]] = tazza.sqrt
//       CHECK:   tazza.isnan %[[ROOT]]
//       CHECK:   tazza.check %{{.+}}, <nan> "'tazza.log' op made a NaN"
//       CHECK:   tazza.check %{{.+}}, <nan> "'tazza.sqrt' op made a NaN"
func.func @blames_each_op(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tazza.log %x : tensor<?xf32>
  %z = tazza.sqrt %y : tensor<?xf32>
  tazza.check_nans %z : tensor<?xf32>
  return %z : tensor<?xf32>
}

// The loop carries an origin for its carry, and one for its outputs.
// CHECK-LABEL: func.func @carries_origins(
//       CHECK:   tazza.fori_loop {{.*}} -> tensor<f32>, tensor<i64>, tensor<i64>, tensor<?xf32> {
//       CHECK:     tazza.cond {{.*}} -> tensor<f32>, tensor<i64> {
//       CHECK:   tazza.check %{{.+}}, <nan> "'tazza.divide' op made a NaN"
func.func @carries_origins(%x: tensor<?xf32>, %first: tensor<f32>,
                           %divides: tensor<i1>) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %last, %all = tazza.fori_loop %n carry(%first : tensor<f32>)
      over(%x : tensor<?xf32>) -> tensor<f32>, tensor<?xf32> {
  ^bb0(%i: index, %now: tensor<f32>, %row: tensor<f32>):
    %next = tazza.cond %divides -> tensor<f32> {
      %ratio = tazza.divide %now, %row : tensor<f32>
      tazza.yield %ratio : tensor<f32>
    } else {
      tazza.yield %now : tensor<f32>
    }
    tazza.yield %next, %next : tensor<f32>, tensor<f32>
  }
  tazza.check_nans %all : tensor<?xf32>
  return %all : tensor<?xf32>
}
