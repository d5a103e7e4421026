// Package rules tests the rules that hold for all of the library's packages at once.
package rules
