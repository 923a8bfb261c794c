module panels
   implicit none
   integer, parameter :: dp = kind(1d0)
contains
   subroutine add_panel(panel, weights, column)
      real(dp), intent(in) :: panel(:, :), weights(:)
      real(dp), intent(inout) :: column(:)
      integer :: p

      do p = 1, size(weights)
         column = column + weights(p)*panel(:, p)
      end do
   end subroutine
end module
