//===- Constants.h - Coefficients of the expansions -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Written by utils/derive_math_constants.py: edit that instead. Polynomials
// start at their constant term, and errors are relative.

#ifndef TAZZA_CODEGEN_MATH_CONSTANTS_H
#define TAZZA_CODEGEN_MATH_CONSTANTS_H

namespace mlir::tazza::expansion {

/// ln 2 as a sum. The first part times any exponent of the type is exact.
inline constexpr double kLn2F32[] = {0.693145751953125, 1.428606765330187e-06};
inline constexpr double kLn2F64[] = {0.6931471805598903, 5.497923018708371e-14};

/// exp(r) = 1 + r P(r), within 2^-23.3.
inline constexpr double kExpF32[] = {0.9999997019767761, 0.4999914765357971,
                                     0.1666763722896576, 0.04189801961183548,
                                     0.008290298283100128};

/// exp(r) = 1 + r P(r), within 2^-56.2.
inline constexpr double kExpF64[] = {1.0,
                                     0.5000000000000012,
                                     0.16666666666666216,
                                     0.04166666666651759,
                                     0.008333333333550024,
                                     0.0013888888946421265,
                                     0.00019841269436337943,
                                     2.4801490559536232e-05,
                                     2.7557626922059676e-06,
                                     2.763106340959765e-07,
                                     2.4991414592727195e-08};

/// 2^r = 1 + r P(r), within 2^-28.9.
inline constexpr double kShortExp2F64[] = {
    0.6931472028810555,   0.2402264791031414,    0.05550332409574534,
    0.009618437602223454, 0.0013398900186830374, 0.00015353342171161067};

/// expm1(r) = r + r^2 P(r), within 2^-25.8.
inline constexpr double kExpm1F32[] = {
    0.4999999701976776, 0.1666654348373413, 0.04166720062494278,
    0.008366527035832405, 0.0013882520142942667};

/// expm1(r) = r + r^2 P(r), within 2^-59.9.
inline constexpr double kExpm1F64[] = {0.5,
                                       0.16666666666666677,
                                       0.04166666666666651,
                                       0.008333333333321683,
                                       0.0013888888888962422,
                                       0.00019841269885993053,
                                       2.4801587172474855e-05,
                                       2.7557244343943523e-06,
                                       2.7557402665259724e-07,
                                       2.5108990361542418e-08,
                                       2.0875332748639668e-09};

/// r coth(r) / 2 = 1/2 + r^2 P(r^2), within 2^-28.7.
inline constexpr double kCothF32[] = {0.16666625440120697,
                                      -0.01106700487434864};

/// r coth(r) / 2 = 1/2 + r^2 P(r^2), within 2^-59.9.
inline constexpr double kCothF64[] = {
    0.16666666666666602, -0.011111111110805845, 0.0010582010113951924,
    -0.00010581697273091973, 1.0593610164974327e-05};

/// 1 - 2^-r = r P(r), within 2^-25.5.
inline constexpr double kDecayF32[] = {
    0.6931471824645996,    -0.24022649228572845, 0.05550357326865196,
    -0.009618237614631653, 0.001339075854048133, -0.000154035136802122};

/// 1 - 2^-r = r P(r), within 2^-54.2.
inline constexpr double kDecayF64[] = {
    0.6931471805599453,     -0.24022650695910072,    0.055504108664821625,
    -0.009618129107628437,  0.0013333558146406594,   -0.00015403530393466299,
    1.5252733841423284e-05, -1.3215486721278223e-06, 1.0178057146194953e-07,
    -7.054932287937826e-09, 4.4558089656962886e-10,  -2.5678428531337207e-11};

/// erf(x) = 1 - 2^(-x P(x)), within 2^-27.3.
inline constexpr double kErfF32[] = {
    1.6279070377349854,     0.9184476137161255,      0.14827705919742584,
    -0.027632031589746475,  -0.00023140085977502167, 0.0024050103966146708,
    -0.0009129894315265119, 0.0001697201223578304,   -1.3353924259718042e-05};
inline constexpr double kErfLimitF32 = 4.0;

/// erf(x) = 1 - 2^(-x P(x)), within 2^-53.7.
inline constexpr double kErfF64[] = {
    1.627907028611115,      0.9184481885265843,     0.1482695251220565,
    -0.027596515616844855,  -0.0003018043783383091, 0.002447110393655065,
    -0.0008513811304401894, 3.73722927644289e-05,   9.293909860510473e-05,
    -4.266867782717641e-05, 4.572885997925647e-06,  4.519888071035398e-06,
    -2.939021595626445e-06, 8.232336424485258e-07,  -1.6882494559770475e-08,
    -9.48376829155167e-08,  4.9896991639153037e-08, -1.554313547545537e-08,
    3.4056124554949738e-09, -5.425749641366408e-10, 6.206404714351374e-11,
    -4.853938180042774e-12, 2.329876416936721e-13,  -5.18271161120662e-15};
inline constexpr double kErfLimitF64 = 6.0;

/// log1p(f) = f + f^2 P(f), within 2^-24.8.
inline constexpr double kLogF32[] = {-0.49999991059303284, 0.33333951234817505,
                                     -0.25001755356788635, 0.19962072372436523,
                                     -0.16570508480072021, 0.14917972683906555,
                                     -0.1430751532316208,  0.08734837174415588};

/// log2(1 + f) = f P(f), within 2^-33.2.
inline constexpr double kShortLog2F64[] = {
    1.4426950409393475,   -0.7213475252132535,  0.4808983207291739,
    -0.3606728005464536,  0.2885406435711031,   -0.24050417403318444,
    0.20609625588982552,  -0.17904695444447083, 0.15900150436318664,
    -0.15698225179058095, 0.15485748154271045,  -0.08634595598659017};

/// 2 atanh(s) = 2 s + s^3 P(s^2), within 2^-59.3.
inline constexpr double kAtanhF64[] = {0.6666666666666734, 0.39999999999416375,
                                       0.2857142874201514, 0.22222198610815577,
                                       0.1818356240364567, 0.1531409887101479,
                                       0.14795474816803084};

/// 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), within 2^-66.4.
inline constexpr double kAtanhTailF64[] = {
    0.3999999999999998,  0.28571428571445057, 0.22222222217548795,
    0.18181818868881883, 0.15384556963998092, 0.13336314000683727,
    0.11674885042080912, 0.11988480147609601};
inline constexpr double kTwoThirdsF64[] = {0.6666666666666666,
                                           3.700743415417188e-17};

/// sin(r) = r + r^3 P(r^2), within 2^-26.7.
inline constexpr double kSinF32[] = {-0.16666649281978607, 0.00833186972886324,
                                     -0.00019477272871881723};

/// cos(r) = 1 + r^2 P(r^2), within 2^-27.5.
inline constexpr double kCosF32[] = {
    -0.5, 0.04166660085320473, -0.0013886125525459647, 2.4334134650416672e-05};

/// sin(r) = r + r^3 P(r^2), within 2^-56.1.
inline constexpr double kSinF64[] = {
    -0.16666666666666627,   0.008333333333321442,    -0.00019841269829028968,
    2.7557313421108225e-06, -2.5050715566874582e-08, 1.5894318878178804e-10};

/// cos(r) = 1 + r^2 P(r^2), within 2^-57.7.
inline constexpr double kCosF64[] = {-0.5,
                                     0.041666666666666456,
                                     -0.0013888888888860358,
                                     2.480158728324635e-05,
                                     -2.755731289688387e-07,
                                     2.0875554076507858e-09,
                                     -1.1351890734006423e-11};

/// pi/2 as a sum, and the largest angle that it reduces accurately with FMA.
inline constexpr double kFusedHalfPiF32[] = {
    1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15};
inline constexpr double kFusedAngleLimitF32 = 1048576.0;
inline constexpr double kFusedHalfPiF64[] = {
    1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33};
inline constexpr double kFusedAngleLimitF64 = 35184372088832.0;

/// The same without FMA. Up to the limit, all products but the last are exact.
inline constexpr double kUnfusedHalfPiF32[] = {
    1.57080078125, -4.470348358154297e-06, 1.5890691429376602e-08,
    2.5633440682570896e-12};
inline constexpr double kUnfusedAngleLimitF32 = 4096.0;
inline constexpr double kUnfusedHalfPiF64[] = {
    1.570796325802803, 9.92093629470503e-10, -4.978996252159425e-17,
    1.6446256936324258e-26};
inline constexpr double kUnfusedAngleLimitF64 = 16777216.0;

/// The hexadecimal digits of pi/4 after the point.
inline constexpr char kQuarterPiDigits[] = "C90FDAA22168C234";

/// The hexadecimal digits of 2/pi after the point.
inline constexpr char kTwoOverPiDigits[] =
    "A2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163ABDEBBC561"
    "B7246E3A424DD2E006492EEA09D1921CFE1DEB1CB129A73EE88235F52EBB4484"
    "E99C7026B45F7E413991D639835339F49C845F8BBDF9283B1FF897FFDE05980F"
    "EF2F118B5A0A6D1F6D367ECF27CB09B74F463F669E5FEA2D7527BAC7EBE5F17B"
    "3D0739F78A5292EA6BFB5FB11F8D5D0856033046FC7B6BAB";

} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_CONSTANTS_H
