// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-decompose --tazza-simplify | FileCheck %s --implicit-check-not=tazza.check

!Word = tensor<ui64>

// CHECK: tazza.check {{.*}} <index> "'tazza.take' op has index {}, out of range for axis 0 of size 9"
// CHECK: tazza.check {{.*}} "'tazza.lengths_range_fill' op has a negative length, {}"
// CHECK: tazza.check {{.*}} "'tazza.lengths_range_fill' op has too great a length, {}"
// CHECK: tazza.check {{.*}} "'tazza.uniform_fill' op needs finite bounds with min <= max"
// CHECK: tazza.check {{.*}} "'tazza.uniform_int_fill' op needs min <= max, not {} and {}"
// CHECK: tazza.check {{.*}} "'tazza.gaussian_fill' op needs a std that is neither negative nor NaN"
// CHECK: tazza.check {{.*}} "'tazza.xavier_fill' op needs a positive fan, not {}"
func.func @at_run_time(%x: tensor<9xf32>, %n: tensor<2xi32>, %a: tensor<f32>, %b: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>, %s: !Word, %fan: index) {
  %0 = tazza.take %x, %n {axis = 0} : (tensor<9xf32>, tensor<2xi32>) -> tensor<2xf32>
  %1 = tazza.lengths_range_fill %n {dtype = i32} : (tensor<2xi32>) -> tensor<?xi32>
  %2 = tazza.uniform_fill [2] %a, %b, %s, %s, %s : (tensor<f32>, tensor<f32>, !Word, !Word, !Word) -> tensor<2xf32>
  %3 = tazza.uniform_int_fill [2] %i, %j, %s, %s, %s : (tensor<i32>, tensor<i32>, !Word, !Word, !Word) -> tensor<2xi32>
  %4 = tazza.gaussian_fill [2] %a, %b, %s, %s, %s : (tensor<f32>, tensor<f32>, !Word, !Word, !Word) -> tensor<2xf32>
  %5 = tazza.xavier_fill [2] fan %fan %s, %s, %s {dtype = f32} : (!Word, !Word, !Word) -> tensor<2xf32>
  return
}

// -----

!Word = tensor<ui64>

// CHECK-LABEL: func.func @constant_bounds_need_no_check(
func.func @constant_bounds_need_no_check(%s: !Word) -> tensor<2xf32> {
  %min = tazza.constant dense<0.0> : tensor<f32>
  %max = tazza.constant dense<1.0> : tensor<f32>
  %y = tazza.uniform_fill [2] %min, %max, %s, %s, %s : (tensor<f32>, tensor<f32>, !Word, !Word, !Word) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @a_formula_that_breaks_a_rule(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  // expected-error @below {{too many elements}}
  %y = tazza.channel_shuffle %x {groups = 1152921504606846976} : (tensor<2x?xf32>) -> tensor<2x?xf32>
  return %y : tensor<2x?xf32>
}
