"""Operations on linkage matrices: validation, cuts, leaf order, statistics and plots."""
