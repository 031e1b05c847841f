// Package manual holds the test of the links in the project's Markdown files.
package manual
