package ddl

import "errors"

func (s *statement) createTable(replaces bool) []Step {
	step := Step{Kind: Create, IfNotExists: s.accept("IF NOT EXISTS")}
	step.Table = s.tableName()
	var steps []Step
	if replaces {
		steps = append(steps, Step{Kind: Drop, Table: step.Table})
	}
	if s.accept("LIKE", "( LIKE") {
		step.Kind, step.Other = CreateLike, s.tableName()
		return append(steps, step)
	}
	step.edits = s.tableBody()
	switch err := step.edits.err; {
	case errors.Is(err, errQuery):
		return append(steps, step, Step{Kind: Write, Table: step.Table})
	case err != nil && !step.IfNotExists:
		return append(steps, Step{Kind: Unreadable, Table: step.Table})
	default:
		// Applications repeat CREATE TABLE IF NOT EXISTS at every start, so even an unreadable one stays a
		// Create, which the caller skips if the table is there.
		return append(steps, step)
	}
}

func (s *statement) tableBody() *edits {
	e := &edits{context: s.context}
	elements := &cursor{}
	if !s.sees("( SELECT", "( WITH", "( (") {
		elements = s.group()
	}
	// The options come first so that a query, which matters most, is the error that is kept.
	e.readOptions(&s.cursor)
	for _, element := range elements.list() {
		e.readElement(element, false)
	}
	if len(e.columns) == 0 {
		e.fail(errClause)
	}
	if s.garbled {
		e.fail(errCharset)
	}
	return e
}
