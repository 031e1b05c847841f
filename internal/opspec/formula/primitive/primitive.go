// Package primitive names the operations that the formulas of elementwise operators are made of.
// Each provider implements them.
package primitive

// Value numbers what a program works on: first its inputs, and then the results of its operations.
type Value int

// Op is an operation whose operands have one type.
type Op string

// The operations of one operand. Round rounds halves to even.
const (
	Neg        Op = "negation"
	Abs        Op = "absolute value"
	Sign       Op = "sign"
	Relu       Op = "rectifier"
	Sqrt       Op = "square root"
	Reciprocal Op = "reciprocal"
	Floor      Op = "floor"
	Ceil       Op = "ceiling"
	Round      Op = "rounding"
	Exp        Op = "exponential"
	Expm1      Op = "exponential less one"
	Log        Op = "logarithm"
	Log1p      Op = "logarithm of one more"
	Erf        Op = "error function"
	Sin        Op = "sine"
	Cos        Op = "cosine"
	Tan        Op = "tangent"
	Asin       Op = "arcsine"
	Acos       Op = "arccosine"
	Atan       Op = "arctangent"
	Sinh       Op = "hyperbolic sine"
	Cosh       Op = "hyperbolic cosine"
	Asinh      Op = "inverse hyperbolic sine"
	Acosh      Op = "inverse hyperbolic cosine"
	Atanh      Op = "inverse hyperbolic tangent"
	Not        Op = "complement" // logical for bool, bitwise for integers, like And, Or and Xor
	IsNaN      Op = "test for NaN"
	IsInf      Op = "test for infinity"
	IsPlusInf  Op = "test for positive infinity"
	IsMinusInf Op = "test for negative infinity"
)

// The operations of two operands.
const (
	Add         Op = "addition"
	Sub         Op = "subtraction"
	Mul         Op = "multiplication"
	Div         Op = "division"  // of integers, towards zero
	Rem         Op = "remainder" // with the sign of the dividend
	Mod         Op = "modulus"   // with the sign of the divisor
	Pow         Op = "power"
	Min         Op = "minimum"
	Max         Op = "maximum"
	PRelu       Op = "rectifier with a slope"
	And         Op = "conjunction"
	Or          Op = "disjunction"
	Xor         Op = "exclusive disjunction"
	ShiftLeft   Op = "left shift"
	ShiftRight  Op = "right shift"
	Equal       Op = "test for equality"
	Less        Op = "strict comparison"
	LessOrEqual Op = "comparison"
)
