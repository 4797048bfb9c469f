package filter

// Verdict says whether a row passes a filter.
type Verdict int

const (
	// Out means that the condition is false or NULL.
	Out Verdict = iota
	// In means that the condition is true.
	In
	// AskServer means that only the server can tell: read the row by key, with Bound.SQL as a condition.
	AskServer
)

// Match judges a row by its tokens, given in the order of Filter.Columns with nil for NULL.
func (b *Bound) Match(tokens [][]byte) Verdict {
	switch result := b.root.evaluate(tokens); {
	case result == isTrue:
		return In
	case result&isTrue == 0:
		return Out
	default:
		return AskServer
	}
}

// order is the set of ways in which two values may compare on the server.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
	unequal  = less | greater
	anyOrder = less | equal | greater
)

func orderOf(comparison int) order {
	switch {
	case comparison < 0:
		return less
	case comparison > 0:
		return greater
	default:
		return equal
	}
}

// truth is the set of values that a condition may have on the server. Carrying sets lets a certain part
// of a condition settle it when another part is in doubt.
type truth uint8

const (
	isFalse truth = 1 << iota
	isNull
	isTrue
)

func (t truth) not() truth { return t&isNull | t&isFalse<<2 | t&isTrue>>2 }

func (t truth) and(other truth) truth {
	result := (t|other)&isFalse | t&other&isTrue
	if t != isFalse && other != isFalse {
		result |= (t | other) & isNull
	}
	return result
}

func (t truth) or(other truth) truth { return t.not().and(other.not()).not() }

func (n *node) evaluate(tokens [][]byte) truth {
	switch n.op {
	case opNot:
		return n.children[0].evaluate(tokens).not()
	case opAnd:
		result := isTrue
		for _, child := range n.children {
			result = result.and(child.evaluate(tokens))
		}
		return result
	case opOr:
		result := isFalse
		for _, child := range n.children {
			result = result.or(child.evaluate(tokens))
		}
		return result
	default:
		left, result := n.operands[0].read(tokens), isFalse
		for i := 1; i < len(n.operands) && result != isTrue; i++ {
			result = result.or(n.test(left, n.operands[i].read(tokens)))
		}
		return result
	}
}

func (o *operand) read(tokens [][]byte) []byte {
	if o.kind == columnOperand {
		return tokens[o.column]
	}
	return o.token
}

func (n *node) test(a, b []byte) truth {
	if a == nil || b == nil {
		switch {
		case n.op != opSame:
			return isNull
		case a == nil && b == nil:
			return isTrue
		default:
			return isFalse
		}
	}
	var result truth
	possible, accepted := n.compare(a, b), n.op.accepts()
	if possible&accepted != 0 {
		result |= isTrue
	}
	if possible&^accepted != 0 {
		result |= isFalse
	}
	return result
}
