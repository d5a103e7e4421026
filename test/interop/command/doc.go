// Package command tests the credfresh command with the real programs that it
// is meant for: the aws CLI, OpenTofu and its providers, kubectl and az.
package command
