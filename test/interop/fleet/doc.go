// Package fleet tests token sharing with real processes, on a folder and on a
// real Redis, and measures it with many Renewers.
package fleet
