// RUN: tazza-opt %s --tazza-check-shapes | FileCheck %s --implicit-check-not='<index>'

// CHECK-LABEL: func.func @neighbours(
func.func @neighbours(%x: tensor<?xf32>, %first: tensor<1xf32>) -> tensor<1xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %span = arith.subi %n, %one : index
  %count = arith.maxsi %span, %zero : index
  %last = tazza.fori_loop %count carry(%first : tensor<1xf32>) -> tensor<1xf32> {
  ^bb0(%i: index, %now: tensor<1xf32>):
    %j = arith.addi %i, %one : index
    %next = tazza.slice %x offsets [%j] sizes [1] steps [1] : tensor<?xf32> -> tensor<1xf32>
    tazza.yield %next : tensor<1xf32>
  }
  return %last : tensor<1xf32>
}

// CHECK-LABEL: func.func @pairs(
func.func @pairs(%x: tensor<?xf32>, %first: tensor<2xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %count = arith.divui %n, %two : index
  %last = tazza.fori_loop %count carry(%first : tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%i: index, %now: tensor<2xf32>):
    %j = arith.muli %i, %two : index
    %next = tazza.slice %x offsets [%j] sizes [2] steps [1] : tensor<?xf32> -> tensor<2xf32>
    tazza.yield %next : tensor<2xf32>
  }
  return %last : tensor<2xf32>
}

// CHECK-LABEL: func.func @one_too_far(
//       CHECK:   tazza.fori_loop
//       CHECK:     <index> {{.*}} cannot take 2 elements
func.func @one_too_far(%x: tensor<?xf32>, %first: tensor<2xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : tensor<?xf32>
  %last = tazza.fori_loop %n carry(%first : tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%i: index, %now: tensor<2xf32>):
    %next = tazza.slice %x offsets [%i] sizes [2] steps [1] : tensor<?xf32> -> tensor<2xf32>
    tazza.yield %next : tensor<2xf32>
  }
  return %last : tensor<2xf32>
}

// Only the product that cannot wrap is sure not to be negative.
// CHECK-LABEL: func.func @wraps(
//       CHECK:   <index> "large"
func.func @wraps() {
  %zero = arith.constant 0 : index
  %count = arith.constant 3 : index
  %small = arith.constant 2305843009213693952 : index
  %large = arith.constant 4611686018427387904 : index
  tazza.fori_loop %count {
  ^bb0(%i: index):
    %fits = arith.muli %i, %small : index
    %holds = arith.cmpi sge, %fits, %zero : index
    tazza.check %holds, <index> "small"
    %wrapped = arith.muli %i, %large : index
    %fails = arith.cmpi sge, %wrapped, %zero : index
    tazza.check %fails, <index> "large"
    tazza.yield
  }
  return
}
