package table

// Action is what a foreign key does to a child's rows. It is empty for one that only refuses.
type Action string

// The actions that change rows, as SQL spells them.
const (
	Cascade Action = "CASCADE"
	SetNull Action = "SET NULL"
)

// ForeignKey is one through which a write to Parent changes rows of Child. Its names are as the log gives them.
type ForeignKey struct {
	Name          string
	Child, Parent Name
	// Columns and ParentColumns are both nil if they are not known.
	Columns, ParentColumns []string
	OnDelete, OnUpdate     Action
}

// ChangesRows reports whether either action does.
func (k *ForeignKey) ChangesRows() bool { return k.OnDelete != "" || k.OnUpdate != "" }
