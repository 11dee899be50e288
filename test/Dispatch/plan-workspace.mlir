// RUN: tazza-opt %s --split-input-file --tazza-plan-workspace --cse | FileCheck %s --implicit-check-not=memref.alloc

func.func private @step(memref<128xi32>, memref<128xi32>)

// Three temporaries, of which two at most are alive, take the space of two.

// CHECK-LABEL: func.func @chain(
//       CHECK:   %[[WORKSPACE:.+]] = memref.alloc() : memref<1024xi8>
//       CHECK:   %[[EVEN:.+]] = memref.view %[[WORKSPACE]][%c0][]
//       CHECK:   %[[ODD:.+]] = memref.view %[[WORKSPACE]][%c512][]
//       CHECK:   call @step(%arg0, %[[EVEN]])
//  CHECK-NEXT:   call @step(%[[EVEN]], %[[ODD]])
//  CHECK-NEXT:   call @step(%[[ODD]], %[[EVEN]])
func.func @chain(%x: memref<128xi32>, %y: memref<128xi32>) {
  %a = memref.alloc() : memref<128xi32>
  %b = memref.alloc() : memref<128xi32>
  %c = memref.alloc() : memref<128xi32>
  call @step(%x, %a) : (memref<128xi32>, memref<128xi32>) -> ()
  call @step(%a, %b) : (memref<128xi32>, memref<128xi32>) -> ()
  call @step(%b, %c) : (memref<128xi32>, memref<128xi32>) -> ()
  call @step(%c, %y) : (memref<128xi32>, memref<128xi32>) -> ()
  return
}

// -----

func.func private @count(memref<index>)
func.func private @use(memref<?xf32>)

// A size that comes from data takes a second allocation, once it is known.

// CHECK-LABEL: func.func @sized_by_data(
//       CHECK:   memref.alloc() : memref<64xi8>
//       CHECK:   %[[N:.+]] = memref.load
//       CHECK:   %[[LATE:.+]] = memref.alloc(%{{.+}}) : memref<?xi8>
//       CHECK:   memref.view %[[LATE]][%c0][%[[N]]]
func.func @sized_by_data() {
  %count = memref.alloc() : memref<index>
  call @count(%count) : (memref<index>) -> ()
  %n = memref.load %count[] : memref<index>
  %a = memref.alloc(%n) : memref<?xf32>
  call @use(%a) : (memref<?xf32>) -> ()
  return
}

// -----

func.func private @count(memref<index>)
func.func private @use(memref<?xf32>)

// A later one allocates only if the dead one before it is too small.

// CHECK-LABEL: func.func @recycled(
//       CHECK:   memref.alloc() : memref<64xi8>
//       CHECK:   %[[DEAD:.+]] = memref.alloc(%[[ROOM:.+]]) : memref<?xi8>
//       CHECK:   %[[FITS:.+]] = arith.cmpi sle, %[[NEEDED:.+]], %[[ROOM]]
//       CHECK:   %[[BYTES:.+]] = arith.select %[[FITS]], %c0, %[[NEEDED]]
//       CHECK:   %[[FRESH:.+]] = memref.alloc(%[[BYTES]])
//       CHECK:   arith.select %[[FITS]], %[[DEAD]], %[[FRESH]]
func.func @recycled() {
  %count = memref.alloc() : memref<index>
  call @count(%count) : (memref<index>) -> ()
  %n = memref.load %count[] : memref<index>
  %a = memref.alloc(%n) : memref<?xf32>
  call @use(%a) : (memref<?xf32>) -> ()
  call @count(%count) : (memref<index>) -> ()
  %m = memref.load %count[] : memref<index>
  %b = memref.alloc(%m) : memref<?xf32>
  call @use(%b) : (memref<?xf32>) -> ()
  return
}
