// Package layering holds the test that keeps the module's imports pointing one way.
package layering
