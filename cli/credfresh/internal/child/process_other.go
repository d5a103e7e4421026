//go:build unix && !linux && !darwin

package child

// With no list of processes, a stop goes to the program alone.

func processes() []*process { return nil }
func lookUp(int) *process   { return nil }

func (p *process) script() []byte                { return nil }
func (p *process) environment() []byte           { return nil }
func (p *process) arguments() []string           { return nil }
func (p *process) hasKeyboard() bool             { return false }
func (p *process) executable() string            { return p.name }
func (p *process) readsOutputOf([]*process) bool { return true }

func (p *process) lock() (release func(), taken bool) { return nil, false }
