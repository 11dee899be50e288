// RUN: tazza-opt %s --split-input-file --verify-diagnostics --tazza-prepare | FileCheck %s --implicit-check-not=@helper

func.func private @helper(%x: tensor<2xf32>) -> tensor<2xf32> {
  %one = arith.constant dense<1.0> : tensor<2xf32>
  %y = tazza.add %x, %one : tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func.func @inlines(
//  CHECK-NEXT:   tazza.constant
//  CHECK-NEXT:   tazza.add
//  CHECK-NEXT:   return
func.func @inlines(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = call @helper(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @forever(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{is recursive, or nested too deeply: @forever}}
  %y = call @forever(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// expected-error @below {{needs a body of one block: @declared has 0}}
func.func private @declared(tensor<2xf32>) -> tensor<2xf32>

// -----

// expected-error @below {{needs ranked tensors of Tazza's element types, not 'f32'}}
func.func @scalar(%x: f32) {
  return
}

// -----

// expected-error @below {{needs ranked tensors of Tazza's element types, not 'tensor<2xsi32>'}}
func.func @explicit_sign(%x: tensor<2xsi32>) {
  return
}

// -----

// expected-error @below {{has rank 17, but the limit is 16}}
func.func @deep(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  return
}

// -----

func.func @foreign(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{'arith.addf' op cannot be part of a Tazza program}}
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @axis_past_rank(%x: tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  // expected-error @below {{needs a constant axis below the rank of 'tensor<?xf32>'}}
  %n = tensor.dim %x, %c1 : tensor<?xf32>
  return
}

// -----

// expected-error @below {{cannot stand outside a 'func.func'}}
%stray = tazza.constant dense<1> : tensor<i32>

// -----

// expected-error @below {{has been lowered already}}
func.func @claims_a_shape_function() attributes {tazza.shapes = @other} {
  return
}

// -----

func.func @poison(%x: tensor<?xf32>) {
  %c64 = arith.constant 64 : index
  // expected-error @below {{'arith.shli' op cannot be part of a Tazza program}}
  %n = arith.shli %c64, %c64 : index
  return
}

// -----

func.func private @helper(%x: tensor<?xf32> {tazza.sizes = ["n"]}, %y: tensor<?xf32> {tazza.sizes = ["n"]}) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// CHECK-LABEL: func.func @a_callee_keeps_its_sizes(
//       CHECK:   tazza.check {{.*}} "the size 'n' is {} in argument 0, but {} in argument 1"
func.func @a_callee_keeps_its_sizes(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %z = call @helper(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %z : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @linalg_becomes_generic(
//       CHECK:   %[[ZEROS:.+]] = tazza.constant dense<0.0
//       CHECK:   linalg.generic {{.*}} outs(%[[ZEROS]]
func.func @linalg_becomes_generic(%x: tensor<4xf32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<f32>
  %y = linalg.dot ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%empty : tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----

func.func private @helper(%x: tensor<2xf32>, %p: tensor<i1>) -> tensor<2xf32> {
  %y = tazza.cond %p -> tensor<2xf32> {
    %one = arith.constant dense<1.0> : tensor<2xf32>
    tazza.yield %one : tensor<2xf32>
  } else {
    %empty = tensor.empty() : tensor<2xf32>
    %copy = linalg.copy ins(%x : tensor<2xf32>) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
    tazza.yield %copy : tensor<2xf32>
  }
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func.func @looks_into_regions(
//       CHECK:   tazza.fori_loop
//       CHECK:     tazza.cond
//  CHECK-NEXT:       tazza.constant dense<1.0
//       CHECK:     } else {
//       CHECK:       tazza.broadcast
//  CHECK-NEXT:       linalg.generic
func.func @looks_into_regions(%x: tensor<2xf32>, %p: tensor<i1>) -> tensor<2xf32> {
  %n = arith.constant 3 : index
  %y = tazza.fori_loop %n carry(%x : tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%i: index, %now: tensor<2xf32>):
    %next = func.call @helper(%now, %p) : (tensor<2xf32>, tensor<i1>) -> tensor<2xf32>
    tazza.yield %next : tensor<2xf32>
  }
  return %y : tensor<2xf32>
}

// -----

func.func @hides_an_op(%p: tensor<i1>) {
  tazza.cond %p {
    // expected-error @below {{cannot be part of a Tazza program}}
    %buffer = memref.alloc() : memref<2xf32>
    tazza.yield
  } else {
    tazza.yield
  }
  return
}
