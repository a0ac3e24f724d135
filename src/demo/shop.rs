//! A small shop that keeps state where real sites do: the login in a cookie, the basket in localStorage.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub const USER: &str = "ada";
pub const PASSWORD: &str = "wool-and-water";

/// Serves on a free loopback port until dropped.
pub struct Shop {
    pub url: String,
    books: Arc<Mutex<Books>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// What the shop itself has seen.
#[derive(Clone, Default)]
pub struct Books {
    /// The cookie of each sign-in.
    pub sign_ins: Vec<String>,
    pub orders: Vec<Order>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Order {
    pub basket: String,
    pub name: String,
    pub street: String,
    pub town: String,
}

#[derive(Deserialize)]
struct Login {
    user: String,
    password: String,
}

type Shared = State<Arc<Mutex<Books>>>;

impl Shop {
    pub async fn open() -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let books = Arc::default();
        let members = |page: &'static str| {
            get(move |books: Shared, headers: HeaderMap| async move { for_members(&books, &headers, |_| page).await })
        };
        let router = Router::new()
            .route("/login", get(Html(include_str!("shop/login.html"))).post(sign_in))
            .route("/", members(include_str!("shop/shelf.html")))
            .route("/checkout", members(include_str!("shop/checkout.html")))
            .route("/orders", post(order))
            .route("/basket.js", get(([(header::CONTENT_TYPE, "text/javascript")], include_str!("shop/basket.js"))))
            .with_state(Arc::clone(&books));
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { url, books, _server: AbortOnDropHandle::new(server) })
    }

    pub async fn books(&self) -> Books {
        self.books.lock().await.clone()
    }
}

async fn sign_in(books: Shared, Form(login): Form<Login>) -> Response {
    if login.user != USER || login.password != PASSWORD {
        return Redirect::to("/login").into_response();
    }
    let cookie = format!("visitor={}", hex::encode(rand::random::<[u8; 16]>()));
    books.lock().await.sign_ins.push(cookie.clone());
    ([(header::SET_COOKIE, format!("{cookie}; HttpOnly; SameSite=Lax"))], Redirect::to("/")).into_response()
}

async fn order(books: Shared, headers: HeaderMap, Form(order): Form<Order>) -> Response {
    for_members(&books, &headers, |books| {
        books.orders.push(order);
        "<!doctype html><title>Ordered</title><h1>Thank you</h1>"
    })
    .await
}

async fn for_members(books: &Shared, headers: &HeaderMap, page: impl FnOnce(&mut Books) -> &'static str) -> Response {
    let mut books = books.lock().await;
    match headers.get(header::COOKIE) {
        Some(cookie) if books.sign_ins.iter().any(|known| known == cookie) => Html(page(&mut books)).into_response(),
        _ => Redirect::to("/login").into_response(),
    }
}
