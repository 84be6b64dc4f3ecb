//! The sign-in form. `guard` takes what it sends.

use askama::Template;
use axum::response::IntoResponse;

use super::page::{Frame, render};
use super::phrases::Text;
use crate::http::guard::SignInForm;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame<'a>,
    form: &'a SignInForm,
}

pub async fn show(form: SignInForm) -> impl IntoResponse {
    let page = render(&SignIn { frame: Frame::default(), form: &form });
    (form.shown, page)
}
