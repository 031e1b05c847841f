// Package systemtest tests the provider as a whole: placement, replay, state, failures and what Close frees.
package systemtest
