! C <- alpha A B + beta C as BLAS would have it: column-major, with everything passed by reference.
subroutine update(m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
   use panels, only: add_panel, dp
   implicit none
   integer, intent(in) :: m, n, k, lda, ldb, ldc
   real(dp), intent(in) :: alpha, beta, a(lda, *), b(ldb, *)
   real(dp), intent(inout) :: c(ldc, *)
   integer :: j, first, last

   !$omp parallel private(first, last)
   !$omp do schedule(static)
   do j = 1, n
      if (beta == 0) then
         c(:m, j) = 0 ! it may hold NaN
      else
         c(:m, j) = beta*c(:m, j)
      end if
   end do
   ! DEPTH columns of A stay in the cache while each column of C takes its share of them.
   do first = 1, k, DEPTH
      last = min(first + DEPTH - 1, k)
      !$omp do schedule(static)
      do j = 1, n
         call add_panel(a(:m, first:last), alpha*b(first:last, j), c(:m, j))
      end do
   end do
   !$omp end parallel
end subroutine
