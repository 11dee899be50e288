// RUN: tazza-opt %s --split-input-file --tazza-to-linalg | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=tazza.contract_kernel

!Y = tensor<?x40xf32>

// CHECK-LABEL: func.func @prologue_and_epilogue(
//       CHECK:   tazza.contract_kernel along [2]
//       CHECK:     %[[WIDE:.+]] = arith.extf
//       CHECK:     %[[SUM:.+]] = tazza.product_sum %[[WIDE]]
//       CHECK:     arith.addf %[[SUM]]
//       CHECK:     math.tanh
func.func @prologue_and_epilogue(%x: tensor<?x30xf16>, %w: tensor<30x40xf32>, %residual: !Y) -> !Y {
  %wide = tazza.cast %x to f32 : (tensor<?x30xf16>) -> tensor<?x30xf32>
  %sums = tazza.contract %wide [0, 2], %w [2, 1] rank 2 : (tensor<?x30xf32>, tensor<30x40xf32>) -> !Y
  %shifted = tazza.add %sums, %residual : !Y
  %y = tazza.tanh %shifted : !Y
  return %y : !Y
}

// -----

!M = tensor<40x40xf32>

// CHECK-LABEL: func.func @a_costly_factor_is_computed_once(
//       CHECK:   linalg.generic
//       CHECK:     math.exp
//       CHECK:   tazza.contract_kernel
func.func @a_costly_factor_is_computed_once(%a: !M, %b: !M) -> !M {
  %powers = tazza.exp %a : !M
  %y = tazza.contract %powers [0, 2], %b [2, 1] rank 2 : (!M, !M) -> !M
  return %y : !M
}

// -----

!M = tensor<40x40xf32>

// CHECK-LABEL: func.func @a_kernel_has_one_sum(
//       CHECK:   tazza.contract_kernel
//       CHECK:   tazza.contract_kernel
//       CHECK:     arith.addf
func.func @a_kernel_has_one_sum(%a: !M, %b: !M) -> !M {
  %ab = tazza.contract %a [0, 2], %b [2, 1] rank 2 : (!M, !M) -> !M
  %ba = tazza.contract %b [0, 2], %a [2, 1] rank 2 : (!M, !M) -> !M
  %y = tazza.add %ab, %ba : !M
  return %y : !M
}

// -----

!Images = tensor<2x9x9x32xf32>

// CHECK-LABEL: func.func @windows_stay_out_of_memory(
//       CHECK:   tazza.contract_kernel
//       CHECK:     tazza.product_sum
//       CHECK:     arith.cmpf olt
func.func @windows_stay_out_of_memory(%x: !Images, %w: tensor<32x3x3x32xf32>) -> !Images {
  %sums = tazza.conv %x, %w {same, order = "NHWC"} : (!Images, tensor<32x3x3x32xf32>) -> !Images
  %positive = tazza.relu %sums : (!Images) -> !Images
  %y = tazza.channel_shuffle %positive {groups = 2, order = "NHWC"} : (!Images) -> !Images
  return %y : !Images
}
