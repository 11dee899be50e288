// RUN: tazza-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @prints(
//       CHECK:   tazza.print "here"
//       CHECK:   tazza.print "{{.*}} is {:.2f}" (%arg0 : tensor<?xf32>)
func.func @prints(%x: tensor<?xf32>) {
  tazza.print "here"
  tazza.print "{{x}} is {:.2f}" (%x : tensor<?xf32>)
  return
}

// -----

func.func @lacks_a_value(%x: tensor<f32>) {
  // expected-error @below {{has 1 values for a message that shows 2}}
  tazza.print "{} and {}" (%x : tensor<f32>)
  return
}

// -----

func.func @has_an_open_field(%x: tensor<f32>) {
  // expected-error @below {{has a message whose braces do not pair up}}
  tazza.print "{:{}}" (%x : tensor<f32>)
  return
}

// -----

func.func @lacks_types(%x: memref<f32>) {
  // expected-error @below {{needs one of 'types' for each value, once lowered}}
  tazza.print "{}" (%x : memref<f32>)
  return
}
